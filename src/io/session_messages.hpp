#pragma once

// A session is a link to a coordinator that can outlast a connection. Each side counts the other's packets, and keeps
// its own until they are confirmed, so that none is lost or doubled when the coordinator is started again, or an
// agent moves in the tree. The messages here are not counted, and never reach the coordinator's logic.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/duration.hpp"
#include "base/record.hpp"

namespace ductile::io {

/// The first message on each connection of a session. -> Attached or SessionEnded.
struct Attach {
    std::string token;  ///< Chosen at random by the sender.
    bool is_again = false;
    uint64_t received = 0;
    uint64_t confirmed = 0;  ///< How many of the sender's packets came before those that follow.
    /// Counts the session's connections. One through other agents can be overtaken by a later one.
    int attempt = 0;
    int node = 0;  ///< These two are only for a connection to another agent.
    std::optional<int> parent;
    DUCTILE_RECORD("attach", token, is_again, received, confirmed, attempt, node, parent)
};

struct Attached {
    Duration patience{};      ///< For how long to wait for a coordinator that is away.
    bool may_return = false;  ///< Whether it can be started again after its death.
    int attempt = 0;
    DUCTILE_RECORD("attached", patience, may_return, attempt)
};

struct SessionEnded {
    std::string cause;
    DUCTILE_RECORD("session_ended", cause)
};

/// The coordinator answers one that asks for it, also outside a session. That shows that it is at work.
struct Receipt {
    uint64_t received = 0;
    bool wants_answer = false;
    DUCTILE_RECORD("receipt", received, wants_answer)
};
/// Each side sends a Receipt after this much, at the latest.
constexpr size_t bytes_per_receipt = 65536;

/// For the user, about the process around the coordinator's logic.
struct Warning {
    std::string text;
    DUCTILE_RECORD("warning", text)
};

/// An agent has a second connection, which carries only these: first a Pulse, and then Beats. -> SessionEnded.
struct Pulse {
    std::string token;
    DUCTILE_RECORD("pulse", token)
};

struct Beat {
    DUCTILE_RECORD("b")  // Thousands wait in the socket of a coordinator that is stopped.
};

/// A coordinator that was started again gives nodes this much longer than the silence timeout to get back to it.
constexpr Duration return_allowance = std::chrono::seconds(3);

/// How soon the kernel gives up the connection for an agent's heartbeats, at either end. See agent/lease.hpp.
struct HeartbeatTiming {
    explicit HeartbeatTiming(Duration silence_timeout)
        : probe(std::max(std::chrono::floor<std::chrono::seconds>(silence_timeout / 10), std::chrono::seconds(1))),
          patience(std::max<Duration>(silence_timeout / 4, std::chrono::milliseconds(500))) {}

    /// After the other side's host was last heard. TCP takes one probe to ask, and gives up at a later one.
    Duration soonest_break() const { return std::max<Duration>(patience, 2 * probe); }
    /// After the other side has closed it, even if nothing gets through. A last beat can start the patience anew.
    Duration latest_break() const { return 2 * probe + 2 * patience; }

    std::chrono::seconds probe;  ///< Between keep-alive probes, while nothing is sent.
    Duration patience;           ///< For an acknowledgement.
};

}  // namespace ductile::io
