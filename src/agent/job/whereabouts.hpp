#pragma once

#include "agent/job/member.hpp"
#include "agent/process/process_table.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::agent {

/// How far a member has come, and whether it advances.
///
/// Ranks that wait in MPI spin, so inside libductile only data that moves and a disk count as progress. In the
/// program's own code all activity does, and so do waits that end by themselves: a sleep, or a slow reader of the
/// output.
Whereabouts locate(Member& member, const ProcessTable& table, bool waits_at_gate);

}  // namespace ductile::agent
