#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/packet.hpp"
#include "protocol/tree_messages.hpp"

namespace ductile::daemon {

/// Which agent links through which. Each first links to the coordinator, and comes back there when its parent fails.
/// This moves those that are too many, one level at a time. Nodes with neighbouring ids share a subtree, so that it is
/// one run of them and their ranks' questions stay in it. An agent that cannot be moved only costs the coordinator
/// more.
class Tree {
public:
    using Orders = std::vector<std::pair<NodeId, Packet>>;

    explicit Tree(int fan_out) : fan_out_(static_cast<size_t>(fan_out)) {}

    /// Without a parent, it links to the coordinator. Those that were below it have to attach again.
    void attach(NodeId node, std::optional<NodeId> parent);
    void detach(NodeId node);
    void remove(NodeId node);
    void note_port(const Port& port);
    void note_stayed(NodeId node);
    /// Takes all orders that are still open for failed.
    void give_up_waiting();
    /// Lets all be tried again.
    void forget_failures();

    bool is_waiting() const { return !moving_.empty() || !opening_.empty(); }
    bool is_overloaded() const { return top_.size() > fan_out_; }
    /// None while it waits.
    Orders next_orders();

    std::optional<NodeId> parent_of(NodeId node) const;
    std::set<NodeId> children_of(NodeId node) const;

private:
    struct Place {
        std::optional<NodeId> parent;
        std::set<NodeId> children;
        std::optional<Port> port;
        bool is_unreachable = false;  ///< A child could not get to it.
        std::set<NodeId> failed_parents;
        bool is_silent = false;  ///< It has not answered an order to move.
    };

    struct Slot {
        std::optional<NodeId> node;
        std::vector<size_t> children;
    };

    bool may_move(const Place& place) const;
    /// The tree as it is, with the coordinator first, and the highest empty places for so many more.
    std::vector<Slot> slots_for(size_t loose) const;
    /// To parents, by node.
    std::map<NodeId, NodeId> choose_moves() const;

    size_t fan_out_;
    std::map<NodeId, Place> places_;
    std::set<NodeId> top_;
    std::map<NodeId, NodeId> moving_;  ///< To that parent.
    std::set<NodeId> opening_;
};

}  // namespace ductile::daemon
