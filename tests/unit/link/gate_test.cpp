#include "link/gate.hpp"

#include <gtest/gtest.h>

#include "link/messages.hpp"

namespace ductile::link {
namespace {

using Members = std::vector<int>;
constexpr uint64_t in_sync = Arrive::in_sync;

constexpr Round first{Round::Purpose::resize, 1};
constexpr Round second{Round::Purpose::snapshot, 1};

struct GateTest : testing::Test {
    uint64_t hold(Round round) { return gate.hold(round, {{0, &slow}, {1, &fast}}); }
    void SetUp() override {
        slow.calls = 3;
        fast.calls = 7;
    }

    Gate gate;
    Page slow;
    Page fast;
};

TEST_F(GateTest, AllCrossAtTheCallAfterTheLimit) {
    EXPECT_EQ(hold(first), 7U);
    EXPECT_EQ(slow.limit, 0U);
    EXPECT_EQ(gate.arrive(0, 4).pass, Members());

    EXPECT_EQ(gate.limit(first, 9).pass, Members{0});
    EXPECT_EQ(fast.limit, 9U);
    EXPECT_EQ(gate.arrive(1, 10).arrived, Arrival::first);
    // It read the limit during the hold, and was slow to ask.
    EXPECT_EQ(gate.arrive(0, 5).pass, Members{0});
    EXPECT_EQ(gate.arrive(0, 10).arrived, Arrival::node);

    EXPECT_EQ(gate.vet(first).vet, (Members{0, 1}));
    EXPECT_EQ(gate.vetted(0, first, "").vetted, std::nullopt);
    EXPECT_EQ(gate.vetted(1, first, "").vetted, "");
    EXPECT_EQ(gate.commit(first).cross, (Members{0, 1}));
    EXPECT_EQ(gate.arrive(0, in_sync).pass, Members{0}) << "it is in the next epoch by now";
}

TEST_F(GateTest, InSyncRankZeroSpeaksForAll) {
    hold(first);
    EXPECT_EQ(gate.arrive(0, in_sync).arrived, std::nullopt);
    EXPECT_EQ(gate.limit(first, 7).arrived, Arrival::job);
    EXPECT_EQ(gate.vet(first).vet, Members{0});
}

TEST_F(GateTest, RanksMayHaveVettedBeforeTheirNodeIsTold) {
    hold(first);
    gate.vetted(0, first, "no memory");
    gate.vetted(1, first, "");
    EXPECT_EQ(gate.limit(first, 7).arrived, std::nullopt);
    EXPECT_EQ(gate.vet(first).vetted, "no memory");
    EXPECT_EQ(gate.release(first).pass, (Members{0, 1}));
}

TEST_F(GateTest, ARankThatVettedForADroppedRoundGoesOn) {
    hold(first);
    gate.release(first);
    hold(second);
    EXPECT_EQ(gate.vetted(0, first, "").pass, Members{0});
}

TEST_F(GateTest, ReleaseLetsEverybodyGoOn) {
    hold(first);
    gate.limit(first, 7);
    gate.arrive(1, 8);
    EXPECT_EQ(gate.release(first).pass, Members{1});
    EXPECT_FALSE(slow.resize_pending());
    EXPECT_EQ(gate.arrive(0, 8).pass, Members{0});
    EXPECT_EQ(gate.commit(first).cross, Members());
}

TEST_F(GateTest, StepsOfOtherRoundsChangeNothing) {
    hold(second);
    gate.arrive(1, 8);
    EXPECT_EQ(gate.limit(first, 100).pass, Members());
    EXPECT_EQ(gate.release(first).pass, Members());
    EXPECT_EQ(gate.commit(second).cross, Members()) << "there is no limit yet";
    EXPECT_TRUE(gate.is_waiting(1));
}

TEST_F(GateTest, ACommitIsFinal) {
    hold(first);
    gate.limit(first, 7);
    gate.vet(first);
    gate.commit(first);
    gate.release(first);
    EXPECT_EQ(slow.limit, 7U);
}

TEST_F(GateTest, AForgottenPageIsLeftAlone) {
    hold(first);
    gate.arrive(1, 7);
    gate.forget(1);
    EXPECT_EQ(gate.limit(first, 7).pass, Members());
    EXPECT_EQ(fast.limit, 0U);
}

}  // namespace
}  // namespace ductile::link
