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
    EXPECT_EQ(gate.arrive(1, 10).arrived, Arrival::first);
    // It read the limit during the hold, and was slow to ask.
    EXPECT_EQ(gate.arrive(0, 5).pass, Members{0});
    EXPECT_EQ(gate.arrive(0, 10).arrived, Arrival::node);

    EXPECT_EQ(gate.vet(1).vet, (Members{0, 1}));
    EXPECT_EQ(gate.vetted(0, 1, "").vetted, std::nullopt);
    EXPECT_EQ(gate.vetted(1, 1, "").vetted, "");
    EXPECT_EQ(gate.commit(1).cross, (Members{0, 1}));
    EXPECT_EQ(gate.arrive(0, in_sync).pass, Members{0}) << "it is in the next epoch by now";
}

TEST_F(GateTest, InSyncRankZeroSpeaksForAll) {
    hold(1);
    EXPECT_EQ(gate.arrive(0, in_sync).arrived, std::nullopt);
    EXPECT_EQ(gate.limit(1, 7).arrived, Arrival::job);
    EXPECT_EQ(gate.vet(1).vet, Members{0});
}

TEST_F(GateTest, RanksMayHaveVettedBeforeTheirNodeIsTold) {
    hold(1);
    gate.vetted(0, 1, "no memory");
    gate.vetted(1, 1, "");
    EXPECT_EQ(gate.limit(1, 7).arrived, std::nullopt);
    EXPECT_EQ(gate.vet(1).vetted, "no memory");
    EXPECT_EQ(gate.release(1).pass, (Members{0, 1}));
}

TEST_F(GateTest, ARankThatVettedForADroppedRoundGoesOn) {
    hold(1);
    gate.release(1);
    hold(2);
    EXPECT_EQ(gate.vetted(0, 1, "").pass, Members{0});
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
    gate.vet(1);
    gate.commit(1);
    gate.release(1);
    EXPECT_EQ(slow.limit, 7U);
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
