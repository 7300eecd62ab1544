#pragma once

// Coupled jobs that are suspended at about the same time.
//
// A job can be saved only in ductile_should_resize, and one that waits in ductile_couple gets there only with its
// peer's help. So none of them saves before all stand in such a call, and one that stands goes on for as long as
// another waits for it. No exchange then lies between their snapshots.

#include <map>
#include <set>

#include "core/job/job.hpp"
#include "core/spawn/peer_waits.hpp"

namespace ductile::core {

/// The jobs that each has met or seeks, and those that seek it.
using Acquaintances = std::map<JobId, std::set<JobId>>;

/// Sets Relations::awaits_peers.
void review_joint_suspensions(Context& context, Jobs& jobs, const Acquaintances& acquaintances);
/// The waiter has reported its wait once more.
void make_way_for(Context& context, Jobs& jobs, const Acquaintances& acquaintances, JobId waiter,
                  PeerWaits::Wait& wait);

}  // namespace ductile::core
