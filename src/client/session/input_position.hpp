#pragma once

// Standard input follows rank 0. These are for that rank alone, and throw Error. None waits for a thread that
// waits for input.

#include "client/session/agent_link.hpp"

namespace ductile::client {

/// Lets the agent note how far the program has read.
void report_input_position(AgentLink& agent, link::InputRead::Moment moment);

/// Why no other process can go on with it; empty if one can.
std::string obstacle_to_passing_input();

/// Replaces descriptor 0 by one that goes on where the previous rank 0, or the snapshot, stood. A file that a wrapper
/// has put there stays, and is read on from that position.
void take_over_input(AgentLink& agent);

}  // namespace ductile::client
