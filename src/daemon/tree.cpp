#include "daemon/tree.hpp"

#include <algorithm>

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

std::pair<std::vector<NodeId>, std::vector<NodeId>> Tree::choose_movers() const {
    std::vector<NodeId> stayers;
    std::vector<NodeId> movers;
    for (const NodeId node : top_) {
        if (!places_.at(node).children.empty()) stayers.push_back(node);
    }
    for (const NodeId node : top_) {
        const Place& place = places_.at(node);
        if (!place.children.empty()) continue;
        if (stayers.size() < fan_out_ && !place.is_unreachable) {
            stayers.push_back(node);
        } else if (may_move(place)) {
            movers.push_back(node);
        }
    }
    std::ranges::sort(stayers);
    return {stayers, movers};
}

Tree::Orders Tree::next_orders() {
    if (is_waiting() || !is_overloaded()) return {};
    auto [level, movers] = choose_movers();
    std::map<NodeId, NodeId> moves;
    auto mover = movers.begin();
    while (moves.empty() && mover != movers.end() && !level.empty()) {
        for (const NodeId parent : std::exchange(level, {})) {
            const Place& place = places_.at(parent);
            level.insert(level.end(), place.children.begin(), place.children.end());
            if (place.is_unreachable) continue;
            for (size_t taken = place.children.size(); taken < fan_out_ && mover != movers.end(); ++taken) {
                moves[*mover++] = parent;
                if (!place.port) opening_.insert(parent);
            }
        }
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
