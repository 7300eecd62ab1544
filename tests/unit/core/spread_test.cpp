#include "core/job/spread.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

namespace ductile::core {
namespace {

using Counts = std::vector<int>;

/// Each pair is what the job holds on a node, and the most that it could.
NodeCapacities berths_of(const std::vector<std::pair<int, int>>& nodes) {
    NodeCapacities capacities;
    for (const auto& [held, most] : nodes) {
        capacities.push_back(
            {"n" + std::to_string(capacities.size()), held, held, most, most, capacities.empty() && held > 0});
    }
    return capacities;
}

bool obeys(const Counts& counts, const NodeCapacities& capacities, const Geometry& geometry) {
    for (size_t i = 0; i < counts.size(); ++i) {
        const int count = counts[i];
        if (count == 0 && !capacities[i].is_pinned) continue;
        if (count < geometry.fewest || count > std::min(geometry.most, capacities[i].most) ||
            count % geometry.step != 0)
            return false;
    }
    return geometry.nodes.contains(static_cast<int>(std::ssize(counts) - std::ranges::count(counts, 0)));
}

void try_all(Counts& counts, size_t next, const NodeCapacities& capacities, const Geometry& geometry,
             std::set<int>& totals) {
    if (next == counts.size()) {
        if (obeys(counts, capacities, geometry)) totals.insert(sum_of(counts));
        return;
    }
    for (counts[next] = 0; counts[next] <= capacities[next].most; counts[next] += geometry.step) {
        try_all(counts, next + 1, capacities, geometry, totals);
    }
}

TEST(Spread, LoadsTheNodesEvenlyAndMovesNobodyWithoutNeed) {
    const Geometry two{.nodes = SizeSet::exactly(2)};
    EXPECT_EQ(spread(berths_of({{0, 4}, {0, 4}, {0, 4}}), two, 4), (Counts{2, 2, 0}));
    EXPECT_EQ(spread(berths_of({{0, 1}, {0, 4}, {0, 4}}), two, 7), (Counts{0, 4, 3}));
    EXPECT_EQ(spread(berths_of({{2, 2}, {0, 4}, {2, 4}}), two, 6), (Counts{2, 0, 4}));
    EXPECT_EQ(spread(berths_of({{4, 4}, {0, 4}, {4, 4}}), two, 5), (Counts{3, 0, 2}));
    EXPECT_EQ(spread(berths_of({{4, 4}, {4, 4}, {4, 4}}), {.most = 4}, 7), (Counts{4, 3, 0}));
}

TEST(Spread, CountsAHostOnce) {
    NodeCapacities capacities{{.node = "a", .most = 2}, {.node = "a#2", .most = 4}};
    EXPECT_TRUE(totals_on(capacities, {.nodes = SizeSet::exactly(2)}).empty());
    EXPECT_EQ(totals_on(capacities, {.nodes = SizeSet::exactly(1)}).to_string(), "1..4");
    EXPECT_EQ(totals_on(capacities, {}).to_string(), "1..6");
}

TEST(Spread, FindsExactlyTheTotalsThatTryingEverythingFinds) {
    std::mt19937 random(8);
    const auto below = [&random](unsigned limit) { return static_cast<int>(random() % limit); };
    for (int round = 0; round < 400; ++round) {
        Geometry geometry{.step = 1 + below(2),
                          .nodes = SizeSet::parse(std::array{"1..", "2", "1,3", "2..4"}.at(below(4)))};
        geometry.fewest = geometry.step * (1 + below(3));
        geometry.most = geometry.fewest + geometry.step * below(3);
        std::vector<std::pair<int, int>> nodes(1 + below(4));
        for (auto& [held, most] : nodes) {
            most = below(7);
            held = below(most + 1);
        }
        NodeCapacities capacities = berths_of(nodes);
        capacities.front().is_pinned = below(4) == 0;

        Counts counts(capacities.size());
        std::set<int> possible;
        try_all(counts, 0, capacities, geometry, possible);
        const SizeSet totals = totals_on(capacities, geometry);
        for (int total = 1; total <= 25; ++total) {
            const auto found = spread(capacities, geometry, total);
            ASSERT_EQ(totals.contains(total), possible.contains(total)) << "round " << round << ", total " << total;
            ASSERT_EQ(found.has_value(), possible.contains(total)) << "round " << round << ", total " << total;
            ASSERT_TRUE(!found || (obeys(*found, capacities, geometry) && sum_of(*found) == total))
                << "round " << round;
        }
    }
}

TEST(SizesNear, SplitsATotalAmongGroups) {
    const auto near = [](const char* one, const char* other, const Counts& sizes, const char* totals) {
        return sizes_near({SizeSet::parse(one), SizeSet::parse(other)}, sizes, SizeSet::parse(totals));
    };
    EXPECT_EQ(near("1..", "1..", {1, 1}, "8"), (Counts{4, 4}));
    EXPECT_EQ(near("6", "2..4", {6, 4}, "8"), (Counts{6, 2}));
    EXPECT_EQ(near("1..9", "1..9", {5, 5}, "4,8,12"), (Counts{4, 4}));
    EXPECT_EQ(near("1,4,9", "1,4,9", {1, 1}, "13"), (Counts{4, 9}));
    EXPECT_EQ(near("2../2", "2../2", {2, 2}, "999999"), std::nullopt);
}

}  // namespace
}  // namespace ductile::core
