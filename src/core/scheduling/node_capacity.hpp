#pragma once

// What each node can take of one job: by its slots, its memory, its GPUs, its parts, its name, and who else is there.

#include <map>
#include <string>

#include "core/job/spread.hpp"
#include "core/scheduling/job_view.hpp"

namespace ductile::core {

/// Those that will have gone when the resizes under way have ended and their leavers have exited.
Headcount departures(const Context& context, const Jobs& jobs);

/// The nodes that stay, were the job on `seats` and the processes of `gone` no longer there.
NodeCapacities capacities_for(const JobView& job, const Seats& seats, const Headcount& gone = {});

/// Only those of `nodes`, which are in the pool, and as things are.
NodeCapacities capacities_among(const JobView& job, const NodeNames& nodes);
/// All that stay, were the job alone in the pool.
NodeCapacities capacities_when_alone(const JobView& job);

/// Whether it needs more than a number of slots in whole tiles.
bool is_particular(const JobView& job);
/// Whether the shape ties its groups' sizes to each other, or to the nodes at hand.
bool has_tied_sizes(const JobView& job);
bool has_exclusive_rival(const JobView& job);

/// In bytes, for that many processes on one node.
int64_t memory_for(const Shape& shape, int processes);
bool is_candidate(const std::vector<std::string>& candidates, const std::string& node);

/// For a particular job that does not fit: what it asks for, and which nodes fall short.
std::string describe_misfit(const JobView& job);

}  // namespace ductile::core
