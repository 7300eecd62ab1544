#pragma once

// How messages name ranks and nodes.

#include <string>
#include <vector>

#include "base/text.hpp"
#include "model/pool_state.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {

/// "rank 2 on node1", "new rank 5 on node2", or "member 7 on node2" for one that is in no world.
std::string name_member(const JobState& job, MemberId member);

/// "rank 1 on a, rank 2 on a, rank 3 on b, rank 4 on b and 12 more".
std::string name_members(const JobState& job, const std::vector<MemberId>& members);

/// "8 slots exist (node1 4/4, node2 4/4)".
std::string describe_slots(const PoolState& pool);

/// "they are asked of slurm, where helper job 17 waits (Resources)".
std::string describe_queue(const PoolState& pool, const std::string& scheduler);

/// "exited with status 3".
std::string describe_exit(const MemberExited& exited);

}  // namespace ductile::core
