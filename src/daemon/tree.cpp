#include "daemon/tree.hpp"

#include <algorithm>
#include <functional>

namespace ductile::daemon {
namespace {

/// The first failure is put down to the parent, and so is any with one that has left the pool since.
constexpr int most_failed_moves = 2;

}  // namespace

void Tree::attach(NodeId node, std::optional<NodeId> parent) {
    if (!parent) note_stayed(node);
    detach(node);
    Place& place = places_[node];
    place.is_silent = false;
    if (!parent) {
        top_.insert(node);
    } else if (places_.contains(*parent)) {
        place.parent = parent;
        place.failed_parents.clear();
        places_.at(*parent).is_unreachable = false;
        places_.at(*parent).children.insert(node);
    }
}

void Tree::detach(NodeId node) {
    if (!places_.contains(node)) return;
    for (const NodeId child : children_of(node)) detach(child);
    if (const auto parent = std::exchange(places_.at(node).parent, std::nullopt))
        places_.at(*parent).children.erase(node);
    top_.erase(node);
    moving_.erase(node);
    opening_.erase(node);
}

void Tree::remove(NodeId node) {
    detach(node);
    places_.erase(node);
}

void Tree::note_port(const Port& port) {
    if (opening_.erase(port.node) == 0) return;
    places_.at(port.node).port = port;
    places_.at(port.node).is_unreachable = port.addresses.empty();
}

void Tree::note_stayed(NodeId node) {
    const auto move = moving_.extract(node);
    if (!move) return;
    places_.at(node).failed_parents.insert(move.mapped());
    if (places_.contains(move.mapped())) places_.at(move.mapped()).is_unreachable = true;
}

void Tree::give_up_waiting() {
    // A parent that fails its children has been named by now, so these are silent themselves.
    for (const auto& [node, parent] : std::exchange(moving_, {})) places_.at(node).is_silent = true;
    while (!opening_.empty()) note_port({*opening_.begin()});
}

void Tree::forget_failures() {
    for (auto& [node, place] : places_) {
        if (place.is_unreachable) place.port.reset();
        place.is_unreachable = place.is_silent = false;
        place.failed_parents.clear();
    }
}

bool Tree::may_move(const Place& place) const {
    const auto is_in_pool = [this](NodeId parent) { return places_.contains(parent); };
    return !place.is_silent && std::ranges::count_if(place.failed_parents, is_in_pool) < most_failed_moves;
}

std::vector<Tree::Slot> Tree::slots_for(size_t loose) const {
    std::vector<Slot> slots(1);
    const auto add = [&slots](size_t parent, std::optional<NodeId> node) {
        slots[parent].children.push_back(slots.size());
        slots.push_back({node});
    };
    for (size_t at = 0; at < slots.size(); ++at) {
        const std::optional<NodeId> node = slots[at].node;
        for (const NodeId child : node ? children_of(*node) : at == 0 ? top_ : std::set<NodeId>()) {
            const Place& place = places_.at(child);
            if (at > 0 || !place.children.empty() || (!may_move(place) && !place.is_unreachable && !place.is_silent))
                add(at, child);
        }
        if (node && places_.at(*node).is_unreachable) continue;
        for (; loose > 0 && slots[at].children.size() < fan_out_; --loose) add(at, std::nullopt);
    }
    return slots;
}

std::map<NodeId, NodeId> Tree::choose_moves() const {
    std::set<NodeId> loose;
    for (const NodeId node : top_) {
        if (places_.at(node).children.empty() && may_move(places_.at(node))) loose.insert(node);
    }
    const std::vector<Slot> slots = slots_for(loose.size());
    std::map<NodeId, NodeId> moves;
    // `parent` is there only if it has its place already. Those further down wait for the next orders.
    const std::function<void(const Slot&, std::optional<NodeId>)> fill = [&](const Slot& slot,
                                                                             std::optional<NodeId> parent) {
        for (const size_t index : slot.children) {
            const Slot& child = slots[index];
            if (child.node) {
                fill(child, child.node);
                continue;
            }
            const auto suits = [&](NodeId node) { return child.children.empty() || !places_.at(node).is_unreachable; };
            const auto chosen = std::ranges::find_if(loose, suits);
            if (chosen == loose.end()) continue;
            const NodeId node = loose.extract(chosen).value();
            if (parent) moves[node] = *parent;
            fill(child, &slot == slots.data() ? std::optional(node) : std::nullopt);
        }
    };
    fill(slots.front(), std::nullopt);
    return moves;
}

Tree::Orders Tree::next_orders() {
    if (is_waiting() || !is_overloaded()) return {};
    std::map<NodeId, NodeId> moves = choose_moves();
    for (const auto& [node, parent] : moves) {
        if (!places_.at(parent).port) opening_.insert(parent);
    }
    Orders orders;
    for (const NodeId parent : opening_) orders.emplace_back(parent, OpenPort{});
    if (!orders.empty()) return orders;
    moving_ = std::move(moves);
    for (const auto& [node, parent] : moving_) orders.emplace_back(node, MoveTo{places_.at(parent).port.value()});
    return orders;
}

std::optional<NodeId> Tree::parent_of(NodeId node) const {
    return places_.contains(node) ? places_.at(node).parent : std::nullopt;
}

std::set<NodeId> Tree::children_of(NodeId node) const {
    return places_.contains(node) ? places_.at(node).children : std::set<NodeId>();
}

}  // namespace ductile::daemon
