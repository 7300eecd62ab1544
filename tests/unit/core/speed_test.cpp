#include "core/job/speed.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <vector>

namespace ductile::core {
namespace {

using namespace std::chrono_literals;

/// The sizes that a job goes through in an hour, if it gets what it bids for and is measured every second.
std::vector<int> course(const char* wanted, const std::function<double(int size, int second)>& speed) {
    const SizeSet sizes = SizeSet::parse(wanted);
    std::vector<int> course{sizes.min()};
    GrowthTrial trial;
    trial.epoch_started(course.back(), 0s, false, 0s);
    for (int second = 1; second <= 3600; ++second) {
        trial.measured(speed(course.back(), second), 1s * second);
        const int next = trial.retreat.value_or(trial.reach(sizes));
        if (next == course.back()) continue;
        trial.epoch_started(next, 0s, next > course.back(), 1s * second);
        course.push_back(next);
    }
    return course;
}

TEST(Speedometer, LeavesOutTheSetUpAndLengthensItsWindow) {
    Speedometer meter;
    EXPECT_FALSE(meter.read(1, 20s));
    EXPECT_FALSE(meter.read(51, 20500ms));
    EXPECT_EQ(meter.read(101, 21s), 100);
    EXPECT_FALSE(meter.read(151, 22s));
    EXPECT_EQ(meter.read(201, 23s), 50);
}

TEST(Speedometer, WaitsLongerForSlowSteps) {
    Speedometer meter;
    EXPECT_FALSE(meter.read(1, 4s));
    EXPECT_FALSE(meter.read(2, 8s));
    EXPECT_EQ(meter.read(3, 12s), 0.25);
}

TEST(GrowthTrial, StepsOverGapsInTheSizes) {
    EXPECT_EQ(course("1,4,9,16,25", [](int size, int) { return std::min(size, 9); }), (std::vector{1, 4, 9, 16, 9}));
}

TEST(GrowthTrial, DoesNotFlapWhenTheSpeedIsUneven) {
    // Three times as fast in every other minute, at any size: each ten minutes allow one more trial.
    const auto sizes = course("1..2", [](int, int second) { return second / 60 % 2 == 0 ? 1 : 3; });
    EXPECT_LE(sizes.size(), 1 + 2 * 6);
}

TEST(GrowthTrial, JudgesWhatAReclaimLeavesOfATrial) {
    GrowthTrial trial;
    trial.epoch_started(4, 0s, false, 0s);
    trial.measured(10, 1s);
    trial.epoch_started(8, 0s, true, 2s);
    trial.epoch_started(6, 0s, false, 3s);
    trial.measured(10, 4s);
    EXPECT_EQ(trial.retreat, 4);
}

}  // namespace
}  // namespace ductile::core
