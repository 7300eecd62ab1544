#include "link/channel.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "link/messages.hpp"
#include "link/page.hpp"

namespace ductile::link {
namespace {

class ChannelTest : public testing::Test {
public:
    std::pair<Descriptor, Descriptor> ends = socket_pair(SOCK_STREAM);
    std::optional<Channel> agent{std::move(ends.first)};
    Channel rank{std::move(ends.second)};
};

TEST_F(ChannelTest, DescriptorsStayWithTheirPacketBehindOneThatDoesNotFit) {
    const std::string long_text(size_t{4} << 20, 'x');
    std::vector<Descriptor> files;
    files.push_back(create_page());
    map_page(files[0])->calls = 42;
    agent->send(Fail{.cause = long_text});
    agent->send(Pass{}, std::move(files));
    ASSERT_TRUE(agent->has_unsent());

    std::vector<Delivery> received;
    for (int round = 0; round < 10000 && received.size() < 2; ++round) {
        agent->flush();
        if (auto delivery = rank.receive()) received.push_back(*std::move(delivery));
    }
    ASSERT_EQ(received.size(), 2U);
    EXPECT_TRUE(received[0].packet.as<Fail>()->cause == long_text);
    EXPECT_TRUE(received[0].descriptors.empty());
    EXPECT_EQ(map_page(received[1].descriptors.at(0))->calls, 42U);
}

TEST_F(ChannelTest, SilenceDiffersFromAPeerThatHasGone) {
    EXPECT_FALSE(rank.receive_until(monotonic_now() + std::chrono::milliseconds(1)));
    EXPECT_FALSE(rank.is_closed());

    agent->send(Pass{});
    agent.reset();
    rank.send(Left{});
    const Time deadline = monotonic_now() + std::chrono::minutes(1);
    EXPECT_TRUE(rank.receive_until(deadline));
    EXPECT_FALSE(rank.receive_until(deadline));
    EXPECT_TRUE(rank.is_closed());
}

TEST_F(ChannelTest, AnOversizedFrameIsRefusedByItsHeader) {
    ASSERT_EQ(::write(agent->fd(), "\xff\xff\xff\xff", 4), 4);
    EXPECT_THROW(rank.receive(), Error);
}

}  // namespace
}  // namespace ductile::link
