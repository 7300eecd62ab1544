#include "layout/point_search.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

namespace ductile::layout {
namespace {

// Unit cubes that reach half a unit into the next along x, and a lattice of points, many of them on borders.
struct PointSearchTest : testing::Test {
    std::vector<Domain> regions;
    std::vector<Point> points;

    PointSearchTest() {
        for (int i = 0; i < 64; ++i) {
            const Position corner = place(i, 4, 1);
            regions.push_back({corner, {corner[0] + 1.5, corner[1] + 1, corner[2] + 1}});
        }
        for (int i = 0; i < 4096; ++i) points.push_back({place(i, 16, 0.25), i});
    }

    static Position place(int index, int side, double step) {
        const int row = index / side;
        const int plane = row / side;
        return {step * (index % side), step * (row % side), step * plane};
    }
};

TEST_F(PointSearchTest, FindsWhatTryingAllPairsFinds) {
    std::multiset<std::pair<int, int64_t>> expected;
    std::multiset<std::pair<int, int64_t>> found;
    for (const Point& point : points) {
        for (int region = 0; region < std::ssize(regions); ++region) {
            if (regions[region].holds(point.position)) expected.emplace(region, point.id);
        }
    }
    EXPECT_EQ(match_points(points, regions, [&](int region, int64_t id) { found.emplace(region, id); }), nullptr);
    EXPECT_EQ(found.size(), 4096 + 6 * 256);
    EXPECT_EQ(found, expected);
}

TEST_F(PointSearchTest, GivesAPointThatNoRegionHolds) {
    for (const double outside : {4.0, -1e-300, HUGE_VAL, std::nan("")}) {
        std::vector<Point> all = points;
        all[1000].position[1] = outside;
        const Point* const lost = match_points(all, regions, [](int /*region*/, int64_t /*id*/) {});
        ASSERT_NE(lost, nullptr);
        EXPECT_EQ(lost->id, 1000);
    }
}

}  // namespace
}  // namespace ductile::layout
