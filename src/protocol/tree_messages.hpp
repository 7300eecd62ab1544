#pragma once

// How the process around the coordinator's logic shapes the tree of agents, and has agents start others. These go
// sideways (io/relay_messages.hpp), so no journal has their keys, and their sender must allow for their loss.

#include <string>
#include <vector>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// Where an agent takes its children.
struct Port {
    NodeId node = 0;
    std::vector<std::string> addresses;  ///< Empty if it cannot listen.
    std::string key;
    DUCTILE_RECORD("port", node, addresses, key)
};

/// -> Port.
struct OpenPort {
    DUCTILE_RECORD("open_port")
};

/// To an agent that links to the coordinator itself. -> an Attach through that parent, or Stayed.
struct MoveTo {
    Port parent;
    DUCTILE_RECORD("move_to", parent)
};

struct Stayed {
    NodeId node = 0;
    std::string cause;
    DUCTILE_RECORD("stayed", node, cause)
};

/// The child has left the pool, and its host may never close the connection.
struct Disown {
    NodeId child = 0;
    DUCTILE_RECORD("disown", child)
};

/// Runs the ssh command that starts another agent. -> LoginEnded.
struct StartLogin {
    std::string ticket;
    std::vector<std::string> command;
    std::string input;
    DUCTILE_RECORD("start_login", ticket, command, input)
};

struct EndLogin {
    std::string ticket;
    DUCTILE_RECORD("end_login", ticket)
};

struct LoginEnded {
    std::string ticket;
    std::string output;
    std::string errors;
    DUCTILE_RECORD("login_ended", ticket, output, errors)
};

}  // namespace ductile
