#pragma once

// What each node can take of one job: by its slots, its memory, its name, and who else is there.

#include <map>
#include <string>

#include "core/job.hpp"
#include "core/spread.hpp"

namespace ductile::core {

/// Processes, by job and node.
using Headcount = std::map<JobId, std::map<std::string, int>>;

/// Those that will have gone when the resizes under way have ended and their leavers have exited.
Headcount departures(const Jobs& jobs);
/// All but the job's own members.
Headcount all_others(const PoolState& pool, const Job& job);

/// The nodes that stay, were the job on `seats` and the processes of `gone` no longer there.
Berths berths_for(const PoolState& pool, const Job& job, const Seats& seats, const Headcount& gone = {});

/// Whether it needs more than a number of slots in whole tiles.
bool is_particular(const Job& job);
/// Whether the shape ties its groups' sizes to each other, or to the nodes at hand.
bool has_tied_sizes(const Job& job);
bool has_exclusive_job(const PoolState& pool);

/// In bytes, for that many processes on one node.
int64_t memory_for(const Shape& shape, int processes);
bool is_candidate(const std::vector<std::string>& candidates, const std::string& node);

/// For a particular job that does not fit: what it asks for, and which nodes fall short.
std::string describe_misfit(const PoolState& pool, const Job& job);

}  // namespace ductile::core
