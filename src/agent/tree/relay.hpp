#pragma once

#include <map>
#include <optional>

#include "agent/tree/gatherer.hpp"
#include "io/session_messages.hpp"

namespace ductile::agent {

/// An agent's part in the tree: it passes on the packets of the agents below it. It does no I/O, and keeps nothing
/// that their sessions could not do without.
///
/// It learns who is below which child from the Attach that each sends first. What comes from a node by any other way
/// than its latest has been overtaken, and is sent again on that one.
class Relay {
public:
    /// One connection of a child.
    using Way = uint64_t;

    class Wires {
    public:
        virtual void to_parent(const Packet& packet) = 0;
        virtual void to_child(Way way, const Packet& packet) = 0;

    protected:
        ~Wires() = default;
    };

    Relay(Wires& wires, NodeId self);
    Relay(const Relay&) = delete;
    Relay& operator=(const Relay&) = delete;

    void from_self(const Packet& packet, const NodeSet& among = {});
    /// These give what of the packet is for this agent. They throw Error for a garbled one.
    std::optional<Packet> from_child(Way way, const Packet& packet);
    std::optional<Packet> from_parent(const Packet& packet);
    void pass_sideways(const io::Sideways& sideways);
    void child_closed(Way way);
    std::optional<Way> way_to(NodeId node) const;

    /// Answers that wait for others must be flushed when those have stopped coming, and so this stands still.
    uint64_t waiting() const { return gatherer_.waiting(); }
    /// Rises when a node comes into its subtree, or leaves it.
    uint64_t changes() const { return changes_; }
    void flush() { gatherer_.flush(); }
    /// Receipts wait for this, so that equal ones become one. Urgent ones free much memory.
    void pass_receipts();
    bool has_urgent_receipts() const { return has_urgent_receipts_; }

private:
    struct Child {
        NodeId node = 0;
        NodeSet subtree;  ///< With itself, unless it has moved.
    };

    void learn(Way way, const io::Attach& attach);
    void forget(const NodeSet& nodes);
    void pass_up(io::Up up);

    Wires& wires_;
    NodeId self_;
    NodeSet subtree_{self_};
    uint64_t changes_ = 0;
    std::map<Way, Child> children_;
    std::map<NodeId, int> attempts_;
    std::map<std::pair<uint64_t, bool>, NodeSet> receipts_;
    bool has_urgent_receipts_ = false;
    Gatherer gatherer_;
};

}  // namespace ductile::agent
