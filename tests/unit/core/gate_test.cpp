#include "core/gate.hpp"

#include <gtest/gtest.h>

#include "link/messages.hpp"

namespace ductile::core {
namespace {

using Members = std::vector<MemberId>;
constexpr uint64_t in_sync = link::Arrive::in_sync;

struct GateTest : testing::Test {
    uint64_t hold(int round) { return gate.hold(round, {{0, &slow}, {1, &fast}}); }
    void SetUp() override {
        slow.calls = 3;
        fast.calls = 7;
    }

    Gate gate;
    link::Page slow;
    link::Page fast;
};

TEST_F(GateTest, AllCrossAtTheCallAfterTheLimit) {
    EXPECT_EQ(hold(1), 7U);
    EXPECT_EQ(slow.limit, 0U);
    EXPECT_EQ(gate.arrive(0, 4).pass, Members());

    EXPECT_EQ(gate.limit(1, 9).pass, Members{0});
    EXPECT_EQ(fast.limit, 9U);
    EXPECT_TRUE(gate.arrive(1, 10).arrived);
    EXPECT_EQ(gate.commit(1).cross, Members{1});

    // It read the limit during the hold, and was slow to ask.
    EXPECT_EQ(gate.arrive(0, 5).pass, Members{0});
    EXPECT_EQ(gate.arrive(0, 10).cross, Members{0});
    EXPECT_EQ(gate.arrive(0, in_sync).pass, Members{0}) << "it is in the next epoch by now";
}

TEST_F(GateTest, ArrivalIsReportedOnceAndOnlyAfterTheLimit) {
    hold(1);
    EXPECT_FALSE(gate.arrive(0, in_sync).arrived);
    EXPECT_TRUE(gate.limit(1, 7).arrived);
    EXPECT_FALSE(gate.arrive(1, in_sync).arrived);
    EXPECT_EQ(gate.commit(1).cross, (Members{0, 1}));
}

TEST_F(GateTest, ReleaseLetsEverybodyGoOn) {
    hold(1);
    gate.limit(1, 7);
    gate.arrive(1, 8);
    EXPECT_EQ(gate.release(1).pass, Members{1});
    EXPECT_FALSE(slow.resize_pending());
    EXPECT_EQ(gate.arrive(0, 8).pass, Members{0});
    EXPECT_EQ(gate.commit(1).cross, Members());
}

TEST_F(GateTest, StepsOfOtherRoundsChangeNothing) {
    hold(2);
    gate.arrive(1, 8);
    EXPECT_EQ(gate.limit(1, 100).pass, Members());
    EXPECT_EQ(gate.release(1).pass, Members());
    EXPECT_EQ(gate.commit(2).cross, Members()) << "there is no limit yet";
    EXPECT_TRUE(gate.is_waiting(1));
}

TEST_F(GateTest, ACommitIsFinal) {
    hold(1);
    gate.limit(1, 7);
    gate.commit(1);
    gate.release(1);
    EXPECT_EQ(slow.limit, 7U);
    EXPECT_EQ(gate.arrive(0, 8).cross, Members{0});
}

TEST_F(GateTest, AForgottenPageIsLeftAlone) {
    hold(1);
    gate.arrive(1, 7);
    gate.forget(1);
    EXPECT_EQ(gate.limit(1, 7).pass, Members());
    EXPECT_EQ(fast.limit, 0U);
}

}  // namespace
}  // namespace ductile::core
