#pragma once

#include <string>

#include "agent/agent.hpp"

namespace ductile::agent {

/// Where an agent listens for its peers: no more widely than its pool does. Throws Error.
std::string peer_listening_address(const AgentOptions& options);

}  // namespace ductile::agent
