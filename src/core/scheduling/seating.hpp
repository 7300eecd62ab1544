#pragma once

#include <vector>

#include "core/job/resize_plan.hpp"
#include "core/job/spread.hpp"

namespace ductile::core {

/// How many members of each group are on nodes that stay.
std::vector<int> staying_sizes(const PoolState& pool, const JobState& job);

/// The highest ranks leave, except that a node which can be emptied goes before one that cannot: only an empty node
/// can be handed back. Rank 0's node comes last.
Seats choose_leavers(const PoolState& pool, const JobState& job, int group, int size);

/// Who comes and who goes, for each capacity to have its count and each group its size. The sums of the two are equal.
/// The highest ranks leave, a tile at a time, and so do dismissed members and those on other nodes.
ResizePlan reseat(const JobState& job, const NodeCapacities& capacities, const std::vector<int>& counts,
                  const std::vector<int>& sizes, int tile);

}  // namespace ductile::core
