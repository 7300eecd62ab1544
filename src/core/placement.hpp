#pragma once

// Which nodes newcomers go to, and which members leave.

#include <map>
#include <string>
#include <vector>

#include "core/job.hpp"

namespace ductile::core {

/// Slots that can be had now.
int free_slots(const PoolState& pool);
/// What will be free on each node that stays, when the resizes under way have ended and their leavers have exited.
/// It is negative where the node is oversubscribed.
std::map<std::string, int> room_to_come(const PoolState& pool, const Jobs& jobs);
/// How many more slots that is than now.
int coming_slots(const PoolState& pool, const Jobs& jobs);

/// The only nodes on which the group's ranks may start now; empty if any will do.
NodeNames confinement_of(const PoolState& pool, const Job& job, int group);

/// The free slots that the job could use: whole tiles, and with `willingly` none on the nodes that it avoids.
int usable_slots(const PoolState& pool, const Job& job, bool willingly);
/// Those of them that the job would willingly use and that this group may: it can be confined to some nodes.
int offerable_slots(const PoolState& pool, const Job& job, int group);
/// The job's usable slots, were all free.
int capacity_for(const PoolState& pool, const Job& job);

/// Whether the job has a member on a node that is being emptied.
bool is_draining(const PoolState& pool, const JobState& job);
/// How many members of each group are on nodes that stay.
std::vector<int> staying_sizes(const PoolState& pool, const JobState& job);

/// Who comes and who goes, for the job to have these sizes and no member on a draining node. A slot that one of its
/// groups gives up can go to another. What does not fit is spread over the nodes, oversubscribing them.
ResizePlan plan_resize(const PoolState& pool, const Job& job, const std::vector<int>& sizes);
/// Whether the plan oversubscribes no node.
bool fits(const PoolState& pool, const Job& job, const ResizePlan& plan);

}  // namespace ductile::core
