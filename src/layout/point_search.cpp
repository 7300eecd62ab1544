#include "layout/point_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace ductile::layout {
namespace {

struct PointSearch {
    const std::vector<Domain>& regions;
    const std::function<void(int region, int64_t id)>& found;

    const Point* try_each(std::span<const Point> points, const std::vector<int>& near) const {
        for (const Point& point : points) {
            bool is_held = false;
            for (const int region : near) {
                if (!regions[region].holds(point.position)) continue;
                found(region, point.id);
                is_held = true;
            }
            if (!is_held) return &point;
        }
        return nullptr;
    }

    // Halves the points until few regions are near them: after a large grow, one rank's points go to many.
    const Point* search(std::span<Point> points, std::vector<int> near) const {
        constexpr size_t few = 16;
        if (points.size() <= few) return try_each(points, near);
        size_t widest = 0;
        double width = 0;
        for (size_t axis = 0; axis < Position().size(); ++axis) {
            const auto along = [axis](const Point& point) { return point.position.at(axis); };
            const auto [lowest, highest] = std::ranges::minmax_element(points, {}, along);
            const double low = along(*lowest);
            const double high = along(*highest);
            std::erase_if(near, [&](int region) {
                return regions[region].upper.at(axis) <= low || regions[region].lower.at(axis) > high;
            });
            if (high - low > width) std::tie(widest, width) = std::pair(axis, high - low);
        }
        if (near.size() <= few) return try_each(points, near);
        const size_t half = points.size() / 2;
        std::ranges::nth_element(points, points.begin() + static_cast<ptrdiff_t>(half), {},
                                 [widest](const Point& point) { return point.position.at(widest); });
        const Point* const lost = search(points.first(half), near);
        return lost != nullptr ? lost : search(points.subspan(half), near);
    }
};

}  // namespace

bool Domain::holds(const Position& position) const {
    for (size_t axis = 0; axis < position.size(); ++axis) {
        if (!(lower.at(axis) <= position.at(axis) && position.at(axis) < upper.at(axis))) return false;
    }
    return true;
}

const Point* match_points(std::span<Point> points, const std::vector<Domain>& regions,
                          const std::function<void(int region, int64_t id)>& found) {
    for (const Point& point : points) {  // They have no order.
        if (std::ranges::any_of(point.position, [](double x) { return std::isnan(x); })) return &point;
    }
    std::vector<int> all(regions.size());
    std::iota(all.begin(), all.end(), 0);
    return PointSearch{regions, found}.search(points, std::move(all));
}

}  // namespace ductile::layout
