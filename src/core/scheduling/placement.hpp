#pragma once

// Which nodes newcomers go to, and which members leave.

#include <map>
#include <string>
#include <vector>

#include "core/scheduling/job_view.hpp"
#include "core/scheduling/seating.hpp"

namespace ductile::core {

/// How many more slots will be free when the resizes under way have ended and their leavers have exited.
int coming_slots(const Context& context, const Jobs& jobs);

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

}  // namespace ductile::core
