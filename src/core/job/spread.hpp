#pragma once

// How many of a job's processes each node gets under its shape. These are pure functions of plain numbers.

#include <optional>
#include <string>
#include <vector>

#include "model/shape.hpp"

namespace ductile::core {

/// A node as one job sees it, in that job's processes.
struct NodeCapacity {
    std::string node;
    int seated = 0;
    int held = 0;            ///< Those of them that may stay.
    int most = 0;            ///< That it could have here in all.
    int limit = 0;           ///< The same, were it to oversubscribe.
    bool has_first = false;  ///< Rank 0 is here.
    bool is_pinned = false;  ///< The job cannot leave this node.
};
using NodeCapacities = std::vector<NodeCapacity>;

/// Whether it matters to how many nodes the processes go, or how many to each. Such a job uses one node of a host.
bool limits_nodes(const Geometry& geometry);

/// All numbers of processes that the job could have on them.
SizeSet totals_on(const NodeCapacities& capacities, const Geometry& geometry);
/// The processes on each, for one of those totals. It starts as few as it can, then takes few nodes and early ones,
/// and loads them evenly.
std::optional<std::vector<int>> spread(const NodeCapacities& capacities, const Geometry& geometry, int total);

/// A size out of each of `options`, such that their sum is one of `totals`: the largest sum that is not above that of
/// `near`, or else the smallest.
std::optional<std::vector<int>> sizes_near(const std::vector<SizeSet>& options, const std::vector<int>& near,
                                           const SizeSet& totals);
int sum_of(const std::vector<int>& sizes);

}  // namespace ductile::core
