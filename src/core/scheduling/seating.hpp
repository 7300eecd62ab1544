#pragma once

#include <vector>

#include "core/job/resize_plan.hpp"
#include "core/job/spread.hpp"

namespace ductile::core {

/// Who comes and who goes, for each capacity to have its count and each group its size. The sums of the two are equal.
/// The highest ranks leave, a tile at a time, and so do dismissed members and those on other nodes.
ResizePlan reseat(const JobState& job, const NodeCapacities& capacities, const std::vector<int>& counts,
                  const std::vector<int>& sizes, int tile);

}  // namespace ductile::core
