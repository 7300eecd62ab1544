#pragma once

// The rank's end of link/snapshot_messages.hpp. Whatever these throw must end the job.

#include "client/session/agent_link.hpp"
#include "client/session/communicators.hpp"
#include "link/snapshot_messages.hpp"

namespace ductile::client {

/// Local. True when the job is suspended with this snapshot.
bool take_snapshot(AgentLink& agent, const link::TakeSnapshot& order);

/// Collective among the founders, in their first world. Gives what it has cost.
link::Running restore_snapshot(AgentLink& agent, const Communicators& communicators);

}  // namespace ductile::client
