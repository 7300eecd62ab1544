#pragma once

// How sessions pass through the tree of agents. A packet that is from or for the agent at the other end of a connection
// travels as it is, and any other in one of these envelopes. Nodes are named by their ids.

#include <string>

#include "base/id_set.hpp"
#include "base/packet.hpp"

namespace ductile::io {

/// A packet within another.
struct Enclosure {
    Enclosure() = default;
    Enclosure(const Packet& packet) : kind(packet.kind()), body(packet.body()) {}  // NOLINT(*-explicit-constructor)
    Packet open() const { return {kind, body}; }

    std::string kind;
    std::string body;
    DUCTILE_RECORD("enclosure", kind, body)
};

/// Counts as one packet in the session of each receiver.
struct Down {
    IdSet receivers;
    Enclosure packet;
    DUCTILE_RECORD("down", receivers, packet)
};

/// Counts as one packet in the session of each sender.
struct Up {
    IdSet senders;
    Enclosure packet;
    IdSet among;  ///< All that are about to give such an answer; empty if it is not to wait for any.
    DUCTILE_RECORD("up", senders, packet, among)
};

/// In an Up from the agents that were linked through it: this agent's connection to its parent has closed.
struct Gone {
    int node = 0;
    DUCTILE_RECORD("gone", node)
};

/// Outside all sessions, and so lost where the tree changes meanwhile.
struct Sideways {
    static constexpr int coordinator = -1;

    int to = coordinator;
    Enclosure packet;
    DUCTILE_RECORD("sideways", to, packet)
};

}  // namespace ductile::io
