#include "agent/tree/relay.hpp"

#include <gtest/gtest.h>

#include <utility>

#include "base/error.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {
namespace {

const link::Round round = link::Round::of_resize(1);
const NodeSet all{0, 1, 2, 3, 4, 9};

/// Node 0, with node 1 and its child 3 on way 1, and node 2 on way 2.
class RelayTest : public testing::Test, public Relay::Wires {
public:
    RelayTest() {
        relay.from_child(1, io::Attach{.attempt = 1, .node = 1});
        relay.from_child(2, io::Attach{.attempt = 1, .node = 2});
        from(1, {3}, io::Attach{.attempt = 1, .node = 3});
        up.clear();
    }

    void to_parent(const Packet& packet) override { up.push_back(packet.as<io::Up>().value_or(io::Up{{0}, packet})); }
    void to_child(Relay::Way way, const Packet& packet) override { down.emplace_back(way, packet); }
    void from(Relay::Way way, const NodeSet& senders, const Packet& packet, const NodeSet& among = {}) {
        relay.from_child(way, io::Up{senders, packet, among});
    }
    template <class Message>
    Message sent(size_t index) const {
        return up.at(index).packet.open().as<Message>().value();
    }

    std::vector<io::Up> up;
    std::vector<std::pair<Relay::Way, Packet>> down;
    Relay relay{*this, 0};
};

TEST_F(RelayTest, TheAnswersOfItsSubtreeGoUpAsOneWithTheLast) {
    from(1, {1, 3}, Held{1, round, 7}, all);
    relay.from_self(Held{1, round, 9}, all);
    EXPECT_TRUE(up.empty());
    from(2, {2}, Held{1, round, 8}, all);
    ASSERT_EQ(up.size(), 1U);
    EXPECT_EQ(up[0].senders, NodeSet({0, 1, 2, 3}));
    EXPECT_EQ(sent<Held>(0).calls, 9U);
    EXPECT_EQ(relay.waiting(), 0U);
}

TEST_F(RelayTest, ItWaitsOnlyForThoseThatAnswerAndKeepsTheSlowest) {
    from(1, {3}, MemberReports{.job = 1, .running = {5}, .slowest_stayer = {.fill = Duration(4)}}, {2, 3});
    from(2, {2}, MemberReports{.job = 1, .running = {6}, .slowest_stayer = {.renew = Duration(3)}}, {2, 3});
    ASSERT_EQ(up.size(), 1U);
    EXPECT_EQ(sent<MemberReports>(0).running, MemberSet({5, 6}));
    EXPECT_EQ(sent<MemberReports>(0).slowest_stayer.pause(), Duration(4));
}

TEST_F(RelayTest, NothingOvertakesTheAnswerThatItsSenderGaveBefore) {
    from(2, {2}, Vetted{1, round}, all);
    from(1, {1}, Output{.job = 1, .text = "a"});
    from(2, {2}, Output{.job = 1, .text = "b"});
    ASSERT_EQ(up.size(), 3U);
    EXPECT_EQ(sent<Output>(0).text, "a");
    EXPECT_EQ(sent<Vetted>(1).round, round);
    EXPECT_EQ(sent<Output>(2).text, "b");

    from(1, {1, 3}, Vetted{1, round}, all);
    relay.from_self(Vetted{1, round}, all);
    EXPECT_EQ(up.at(3).senders, NodeSet({0, 1, 3})) << "it waits for the one that has been passed on";
}

TEST_F(RelayTest, PayloadsAndOtherRoundsAreNotMerged) {
    from(1, {1}, FenceData{1, "tag", 2, "same"}, {1, 2});
    from(2, {2}, FenceData{1, "tag", 2, "same"}, {1, 2});
    from(1, {1}, Held{1, round}, all);
    from(2, {2}, Held{1, link::Round::of_resize(2)}, all);
    relay.flush();
    EXPECT_EQ(up.size(), 4U);
}

TEST_F(RelayTest, APacketGoesOnceToEachChildThatLeadsToAReceiver) {
    EXPECT_FALSE(relay.from_parent(io::Down{{2, 3}, Packet(Commit{1, 1})}));
    ASSERT_EQ(down.size(), 2U);
    EXPECT_EQ(down[0].second.as<io::Down>().value().receivers, NodeSet{3});
    EXPECT_TRUE(down[1].second.is<Commit>());
    EXPECT_TRUE(relay.from_parent(io::Down{{0, 9}, Packet(Commit{1, 1})}));
    EXPECT_EQ(down.size(), 2U);
}

TEST_F(RelayTest, OnlyTheLatestWayOfANodeIsBelieved) {
    from(2, {3}, io::Attach{.attempt = 3, .node = 3});
    up.clear();
    from(1, {3}, io::Attach{.attempt = 2, .node = 3});
    from(1, {3}, Output{.job = 1});
    from(1, {3}, io::Gone{3});
    EXPECT_TRUE(up.empty());
    EXPECT_EQ(relay.way_to(3), 2U);

    relay.child_closed(1);
    EXPECT_EQ(up.at(0).senders, NodeSet{1});
    EXPECT_EQ(sent<io::Gone>(0).node, 1);
}

TEST_F(RelayTest, SidewaysTurnsAtTheFirstAgentAboveBoth) {
    relay.from_child(2, io::Sideways{3, Packet(Commit{})});
    EXPECT_EQ(down.at(0).first, 1U);
    EXPECT_TRUE(up.empty());
    relay.from_child(2, io::Sideways{9, Packet(Commit{})});
    EXPECT_EQ(sent<io::Sideways>(0).to, 9);
    relay.from_parent(io::Sideways{9, Packet(Commit{})});
    EXPECT_EQ(up.size(), 1U) << "it would go round for ever";
}

TEST_F(RelayTest, EqualReceiptsBecomeOne) {
    from(1, {1, 3}, io::Receipt{5, true});
    from(2, {2}, io::Receipt{5, true});
    relay.pass_receipts();
    ASSERT_EQ(up.size(), 1U);
    EXPECT_EQ(up[0].senders, NodeSet({1, 2, 3}));
}

TEST_F(RelayTest, AChildMustAttachFirst) { EXPECT_THROW(relay.from_child(3, Output{}), Error); }

}  // namespace
}  // namespace ductile::agent
