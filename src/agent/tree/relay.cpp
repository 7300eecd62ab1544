#include "agent/tree/relay.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace ductile::agent {

Relay::Relay(Wires& wires, NodeId self)
    : wires_(wires), self_(self), gatherer_([this](const io::Up& up) {
          const bool is_plain = up.senders == NodeSet{self_} && up.among.empty();
          wires_.to_parent(is_plain ? up.packet.open() : Packet(up));
      }) {}

void Relay::from_self(const Packet& packet, const NodeSet& among) { pass_up({{self_}, packet, among}); }

std::optional<Packet> Relay::from_child(Way way, const Packet& packet) {
    if (const auto sideways = packet.as<io::Sideways>()) {
        if (sideways->to == self_) return packet;
        pass_sideways(*sideways);
        return std::nullopt;
    }
    if (!children_.contains(way)) {
        const auto attach = packet.as<io::Attach>();
        if (!attach) throw Error("misplaced message '" + packet.kind() + "'");
        children_[way].node = attach->node;
    }
    const Child& child = children_.at(way);
    io::Up up = packet.is<io::Up>() ? *packet.as<io::Up>() : io::Up{{child.node}, packet};
    if (up.packet.kind == io::Attach::record_name) {
        const io::Attach attach = up.packet.open().as<io::Attach>().value();
        if (attach.node == self_ || attach.attempt <= attempts_[attach.node]) return std::nullopt;
        learn(way, attach);
    }
    up.senders = up.senders & child.subtree;
    if (up.packet.kind == io::Gone::record_name) forget(up.senders);
    if (!up.senders.empty()) pass_up(std::move(up));
    return std::nullopt;
}

void Relay::learn(Way way, const io::Attach& attach) {
    if (subtree_.contains(attach.node)) forget({attach.node});
    attempts_[attach.node] = attach.attempt;
    children_.at(way).subtree.insert(attach.node);
    subtree_.insert(attach.node);
    ++changes_;
}

void Relay::forget(const NodeSet& nodes) {
    for (auto& [way, child] : children_) child.subtree -= nodes;
    for (const NodeId node : nodes) attempts_.erase(node);
    subtree_ -= nodes;
    ++changes_;
}

void Relay::pass_up(io::Up up) {
    if (up.packet.kind != io::Receipt::record_name) return gatherer_.add(std::move(up), subtree_);
    const io::Receipt receipt = up.packet.open().as<io::Receipt>().value();
    receipts_[{receipt.received, receipt.wants_answer}] |= up.senders;
    has_urgent_receipts_ = has_urgent_receipts_ || !receipt.wants_answer;
}

void Relay::pass_receipts() {
    has_urgent_receipts_ = false;
    for (const auto& [receipt, nodes] : std::exchange(receipts_, {}))
        wires_.to_parent(io::Up{nodes, Packet(io::Receipt{receipt.first, receipt.second})});
}

std::optional<Packet> Relay::from_parent(const Packet& packet) {
    if (const auto sideways = packet.as<io::Sideways>(); sideways && sideways->to != self_) {
        if (const auto way = way_to(sideways->to)) wires_.to_child(*way, packet);
        return std::nullopt;
    }
    const auto down = packet.as<io::Down>();
    if (!down) return packet;
    const Packet enclosed = down->packet.open();
    for (const auto& [way, child] : children_) {
        const NodeSet receivers = down->receivers & child.subtree;
        if (receivers.empty()) continue;
        wires_.to_child(way, receivers == NodeSet{child.node} ? enclosed : io::Down{receivers, down->packet});
    }
    return down->receivers.contains(self_) ? std::optional(enclosed) : std::nullopt;
}

void Relay::pass_sideways(const io::Sideways& sideways) {
    const auto way = way_to(sideways.to);
    way ? wires_.to_child(*way, sideways) : wires_.to_parent(sideways);
}

void Relay::child_closed(Way way) {
    const auto closed = children_.extract(way);
    if (!closed || closed.mapped().subtree.empty()) return;
    forget(closed.mapped().subtree);
    pass_up({closed.mapped().subtree, Packet(io::Gone{closed.mapped().node})});
}

std::optional<Relay::Way> Relay::way_to(NodeId node) const {
    const auto leads_there = [node](const auto& child) { return child.second.subtree.contains(node); };
    const auto found = std::ranges::find_if(children_, leads_there);
    return found == children_.end() ? std::nullopt : std::optional(found->first);
}

}  // namespace ductile::agent
