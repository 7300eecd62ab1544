#include "core/context.hpp"

#include <algorithm>
#include <utility>

#include "model/command_messages.hpp"
#include "model/shell_messages.hpp"

namespace ductile::core {

NodeNames nodes_of(const Seats& seats) {
    NodeNames nodes;
    for (const Seat& seat : seats) nodes.insert(seat.node);
    return nodes;
}

void Context::record(const Packet& event) {
    state_.apply(event);
    send(log_link, event);
    touch();
}

void Context::send(LinkId link, Packet packet) { actions_.push_back({{link}, std::move(packet)}); }

void Context::send(const NodeNames& nodes, Packet packet) {
    std::vector<LinkId> links;
    for (const std::string& node : nodes) {
        if (const auto agent = agents_.find(node); agent != agents_.end()) links.push_back(agent->second);
    }
    if (!links.empty()) actions_.push_back({std::move(links), std::move(packet)});
}

void Context::finish(LinkId link, int status, std::string message) {
    send(link, Done{status, std::move(message)});
    send(shell_link, Disconnect{link});
}

Time Context::after(Duration duration) {
    touch();
    return now_ + duration;
}

bool Context::due(Time deadline) {
    if (now_ >= deadline) return true;
    next_deadline_ = std::min(next_deadline_.value_or(deadline), deadline);
    return false;
}

bool Context::begin_review() {
    if (!changed_ && !(next_deadline_ && now_ >= *next_deadline_)) return false;
    changed_ = false;
    next_deadline_.reset();
    return true;
}

Actions Context::take_actions() { return std::exchange(actions_, {}); }

}  // namespace ductile::core
