#pragma once

#include <functional>
#include <vector>

#include "layout/axis.hpp"

namespace ductile::layout {

/// One old rank's contribution to the cuts that give `new_size` parts equal weight: an item goes to the part in which
/// the middle of its weight falls. The cuts are the highest of all old ranks' answers, one by one.
///
/// `sums` has each old rank's total weight, and they must not all be 0. `items` are those of `rank`.
Cuts weighted_cuts(const std::vector<double>& sums, int rank, Range items, const std::function<double(int64_t)>& weight,
                   int new_size);

}  // namespace ductile::layout
