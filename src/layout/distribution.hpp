#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "layout/axis.hpp"

namespace ductile::layout {

constexpr int max_dims = 3;
/// The rank of a member on the side of a crossing where it has none.
constexpr int no_rank = -1;

/// What one rank has of a distribution. Dimensions that do not exist are all zero, and so is all of it for `no_rank`.
struct Share {
    std::array<Range, max_dims> ranges{};
    std::array<int, max_dims> parts{};
    std::array<int, max_dims> coords{};
};

/// An array of one to three dimensions on a process grid, whose ranks count fastest along the last axis.
struct Distribution {
    std::vector<Axis> axes;
    int64_t item_bytes = 1;
    bool column_major = false;  ///< Of each rank's storage.

    Share share(int rank) const;
    int64_t stored_bytes(int rank) const;
};

/// The process grid for `size` ranks that keeps the most of them busy, and then has the least surface between them.
/// Ties give later axes more parts. `max_parts` limits each axis; 0 is no limit, and one axis must have none.
std::vector<int> choose_process_grid(int size, const std::vector<int64_t>& extents,
                                     const std::vector<int64_t>& max_parts);

}  // namespace ductile::layout
