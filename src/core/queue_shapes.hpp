#pragma once

// What a batch queue has to bring for a job to which not any slot will do.

#include <list>
#include <optional>
#include <set>
#include <string>

#include "core/berths.hpp"
#include "core/queue_helpers.hpp"

namespace ductile::core {

/// The job's nodes and helper jobs that are under way, as if these had joined.
Berths with_pending(Berths berths, const Job& job, const std::list<Helper>& helpers);

/// The names of the berths that the job counts on for `total` processes.
std::set<std::string> claims_on(const Berths& berths, const Geometry& geometry, int total);

/// The next helper job toward a total that `berths` cannot hold; nothing where no helper job would do. It asks for
/// `usual_slots` if the shape leaves that open. `known_hosts` are those of the pool that the scheduler knows by name.
std::optional<HelperOrder> next_order(const Berths& berths, const Job& job, int total, int usual_slots,
                                      const NodeNames& known_hosts);

}  // namespace ductile::core
