#pragma once

// Which nodes newcomers go to, and which members leave.

#include <vector>

#include "core/job/resize_plan.hpp"
#include "core/job/spread.hpp"
#include "core/scheduling/job_view.hpp"

namespace ductile::core {

/// How many more slots will be free when the resizes under way have ended and their leavers have exited.
int coming_slots(const Context& context, const Jobs& jobs);

/// Whether it says on which nodes ranks or groups are to run.
bool names_nodes(const JobSpec& spec);
/// The only nodes on which the group's ranks may start now; empty if any will do.
NodeNames confinement_of(const JobView& job, int group);

// The next three count places for the job's processes, each of which takes a slot for each of its threads.

/// The free places that the job could use under its shape, and with `willingly` none on the nodes that it avoids.
int usable_places(const JobView& job, bool willingly);
/// Those of them that the job would willingly use and that this group may: it can be confined to some nodes.
int offerable_places(const JobView& job, int group);
/// The job's usable places, were all free.
int capacity_for(const JobView& job);

/// The wanted sizes next to these that the job's shape allows: such as fit the pool now, if there are any.
std::vector<int> shaped_sizes(const JobView& job, const std::vector<int>& near);
/// The largest wanted sizes from `least` to `most` that its shape allows on the nodes that it would willingly use.
std::vector<int> shaped_growth(const JobView& job, const std::vector<int>& least, const std::vector<int>& most);

/// Whether the job has a member on a node that is being emptied.
bool is_draining(const PoolState& pool, const JobState& job);

/// Who comes and who goes, for the job to have these sizes and no member on a draining node. A slot that one of its
/// groups gives up can go to another. What does not fit is spread over the nodes, oversubscribing them.
ResizePlan plan_resize(const JobView& job, const std::vector<int>& sizes);
/// Whether the plan keeps to the job's shape and oversubscribes no node.
bool fits(const JobView& job, const ResizePlan& plan);
/// Whether the job could go to these sizes now.
bool has_room(const JobView& job, const std::vector<int>& sizes);

/// Whether none of its members has to leave, by name or with its node.
bool all_stay(const PoolState& pool, const JobState& job);
bool stays(const PoolState& pool, const JobState& job, const Seat& seat);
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
