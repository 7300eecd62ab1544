#pragma once

// Sizes that a job's shape rules out, whatever the pool has. These throw InputError, with the numbers.

#include <vector>

#include "model/events.hpp"
#include "model/job_spec.hpp"
#include "model/pool_state.hpp"

namespace ductile::core {

std::vector<GroupSummary> summarise_groups(const JobSpec& spec, const Geometry& geometry);
void check_request(const JobState& job, const Geometry& geometry, const std::vector<SizeSet>& wanted,
                   const std::vector<MemberId>& leavers);

}  // namespace ductile::core
