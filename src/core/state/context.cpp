#include "core/state/context.hpp"

#include <algorithm>
#include <utility>

#include "model/events.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::core {

NodeNames nodes_of(const Seats& seats) {
    NodeNames nodes;
    for (const std::span<const Seat> neighbours : stretches_of(seats)) nodes.insert(neighbours.front().node);
    return nodes;
}

void Context::record(const Packet& event) {
    state_.pool.apply(event);
    if (event.is<JobStarted>()) {
        const JobId id = job_of(event);
        const Shape& shape = job(id).shape;
        state_.started_jobs.insert(id);
        if (shape.exclusive || shape.memory_per_process > 0 || shape.memory_per_node > 0 || shape.gpus_per_process > 0)
            state_.demanding_jobs.insert(id);
    } else if (event.is<JobRequeued>() || event.is<JobEnded>()) {
        state_.started_jobs.erase(job_of(event));
        state_.demanding_jobs.erase(job_of(event));
    }
    send(log_link, event);
    touch();
}

void Context::send(LinkId link, Packet packet) { actions_.push_back({{link}, std::move(packet)}); }

void Context::send(const NodeSet& nodes, Packet packet) {
    std::vector<LinkId> links;
    links.reserve(nodes.size());
    for (const NodeSet::Run& run : nodes.runs()) {
        auto link = std::ranges::lower_bound(state_.links, std::pair(run.first, LinkId{0}));
        for (; link != state_.links.end() && link->first < run.end(); ++link) links.push_back(link->second);
    }
    if (!links.empty()) actions_.push_back({std::move(links), std::move(packet)});
}

void Context::connect(NodeId id, const std::string& node, LinkId link) {
    state_.names[id] = node;
    state_.links.emplace(std::ranges::lower_bound(state_.links, std::pair(id, link)), id, link);
}

void Context::mute(const std::string& node) {
    std::erase_if(state_.links, [id = id_of(node)](const auto& link) { return link.first == id; });
}

void Context::disconnect(const std::string& node) {
    mute(node);
    state_.names.erase(id_of(node));
}

NodeSet Context::ids_of(const NodeNames& nodes) const {
    NodeSet ids;
    for (const std::string& node : nodes) {
        if (const auto found = pool().nodes.find(node); found != pool().nodes.end()) ids.insert(found->second.order);
    }
    return ids;
}

NodeNames Context::names_of(const NodeSet& nodes) const {
    NodeNames names;
    for (const NodeId id : nodes) {
        if (const auto found = state_.names.find(id); found != state_.names.end()) names.insert(found->second);
    }
    return names;
}

void Context::finish(LinkId link, int status, std::string message) {
    send(link, Done{status, std::move(message)});
    send(shell_link, Disconnect{link});
}

Time Context::after(Duration duration) {
    touch();
    return state_.now + duration;
}

bool Context::due(Time deadline) {
    if (state_.now >= deadline) return true;
    state_.next_deadline = std::min(state_.next_deadline.value_or(deadline), deadline);
    return false;
}

bool Context::begin_review() {
    if (next_review().value_or(Time::max()) > state_.now) return false;
    state_.has_changed = false;
    state_.next_deadline.reset();
    return true;
}

Actions Context::take_actions() { return std::exchange(actions_, {}); }

JobId job_of(const Packet& packet) {
    std::string_view body = packet.body();
    return binary::read<JobId>(body);
}

}  // namespace ductile::core
