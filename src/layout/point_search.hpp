#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ductile::layout {

using Position = std::array<double, 3>;

struct Point {
    Position position{};
    int64_t id = 0;
};

/// Half open. Unused axes have the position 0.
struct Domain {
    Position lower{};
    Position upper{1, 1, 1};

    bool holds(const Position& position) const;
};

/// Calls `found(region, id)` for each point and each region that holds it. Gives a point that none holds, or null.
/// It reorders the points.
const Point* match_points(std::span<Point> points, const std::vector<Domain>& regions,
                          const std::function<void(int region, int64_t id)>& found);

}  // namespace ductile::layout
