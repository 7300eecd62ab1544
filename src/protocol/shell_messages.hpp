#pragma once

// Between the coordinator's logic and the process around it, which does its I/O.

#include <string>

#include "model/host.hpp"
#include "model/ids.hpp"

namespace ductile {

/// Two addresses that are not connections.
constexpr LinkId shell_link = 0;
constexpr LinkId log_link = 1;  ///< Takes the events. Each is written before any later action is carried out.
constexpr LinkId first_connection = 2;

// To the shell.

/// Starts `ductile agent` on a host, with that name, slot count and ticket.
struct LaunchAgent {
    Host host;
    std::string ticket;
    DUCTILE_RECORD("launch_agent", host, ticket)
};

/// The agent is late: end the command that was to start it, and answer with LaunchEnded.
struct AbandonLaunch {
    std::string ticket;
    DUCTILE_RECORD("abandon_launch", ticket)
};

/// Closes a connection, once what was sent on it has gone out.
struct Disconnect {
    LinkId link = 0;
    DUCTILE_RECORD("disconnect", link)
};

/// The pool has stopped. The process exits once its connections are flushed.
struct Exit {
    DUCTILE_RECORD("exit")
};

// From the shell.

/// The command that started an agent has ended, whether the agent had dialled in or not.
struct LaunchEnded {
    std::string ticket;
    std::string cause;  ///< Its exit status and last words.
    DUCTILE_RECORD("launch_ended", ticket, cause)
};

/// A connection was turned away before it reached the logic, or for a message that could not be read.
struct ConnectionRefused {
    std::string peer;
    std::string cause;
    DUCTILE_RECORD("connection_refused", peer, cause)
};

}  // namespace ductile
