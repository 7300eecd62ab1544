#include "link/line.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <random>
#include <thread>

#include "link/channel.hpp"

namespace ductile::link {
namespace {

using Manner = Line::Manner;

/// One end of a line whose words arrive only when the test lets them.
struct Side {
    void negotiate(Manner manner) {
        line.listen();
        line.negotiate(manner, [this] { ++roll_calls; });
    }
    void deliver_to(const Side& other, size_t most_bytes = 4096) const {
        std::string bytes(most_bytes, '\0');
        const ssize_t count = ::recv(ends.second.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (count > 0) {
            ASSERT_EQ(::send(other.ends.second.get(), bytes.data(), count, 0), count);
        }
    }

    std::pair<Descriptor, Descriptor> ends = socket_pair(SOCK_STREAM);
    Line line{std::move(ends.first)};
    int roll_calls = 0;
};

class LineTest : public testing::Test {
public:
    void talk(Manner of_a, Manner of_b) {
        for (int turn = 0; turn < 4; ++turn) {
            a.negotiate(of_a);
            a.deliver_to(b);
            b.negotiate(of_b);
            b.deliver_to(a);
        }
    }

    Side a;
    Side b;
};

TEST_F(LineTest, AnOldQuestionBindsNobodyAndIsGivenUpUntilThePeerSpeaks) {
    a.negotiate(Manner::untimed);
    a.deliver_to(b);
    b.negotiate(Manner::timed);
    EXPECT_FALSE(b.line.is_bound());
    while (b.line.is_asked()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    b.line.withdraw();

    talk(Manner::untimed, Manner::timed);
    EXPECT_TRUE(a.line.has_begun() && b.line.has_begun());
    EXPECT_EQ(std::pair(a.roll_calls, b.roll_calls), std::pair(1, 2));
}

TEST_F(LineTest, APeerThatHasAnsweredLateGetsMoreTime) {
    a.negotiate(Manner::untimed);
    for (const auto least : {std::chrono::seconds(1), std::chrono::seconds(2)}) {
        a.deliver_to(b);
        const Time began = monotonic_now();
        b.negotiate(Manner::timed);
        while (b.line.is_asked()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
        EXPECT_GE(monotonic_now() - began, least);
        b.line.withdraw();
        b.deliver_to(a);
        a.negotiate(Manner::untimed);
    }
}

TEST_F(LineTest, TwoServersDoNotWantEachOther) {
    a.line.knock();
    b.line.knock();
    talk(Manner::serving, Manner::serving);
    EXPECT_TRUE(a.line.is_asked() && b.line.is_asked());
    EXPECT_FALSE(a.line.is_wanted() || b.line.is_wanted());
}

/// Calls in any manner, and leaves a timed one whenever it may.
struct Caller : Side {
    void step(std::minstd_rand& chance, const Caller& other) {
        line.listen();
        if (is_parting) {
            is_parting = !line.has_heard_goodbye();
        } else if (is_inside) {
            line.say_goodbye();
            is_inside = false;
            is_parting = true;
        } else if (manner != Manner::untimed && !line.is_bound() && chance() % 5 == 0) {
            ASSERT_GE(exchanges, other.exchanges) << "it leaves an exchange that the other has begun";
            line.withdraw();
            if (chance() % 100 == 0) line.knock();
            manner = static_cast<Manner>(chance() % 3);
        } else if (manner == Manner::serving && !line.is_wanted() && !line.is_bound()) {
            line.ask(manner);
        } else {
            negotiate(manner);
            if (!line.has_begun()) return;
            ++exchanges;
            ASSERT_TRUE(other.exchanges >= exchanges || other.line.is_bound());
            ASSERT_FALSE(manner == Manner::serving && other.exchanges < exchanges && other.manner == manner);
            is_inside = true;
            manner = static_cast<Manner>(chance() % 3);
        }
    }

    Manner manner = Manner::timed;
    bool is_inside = false;
    bool is_parting = false;
    int exchanges = 0;
};

TEST(Line, BothSidesBeginTheSameExchangesWhateverTheOrderOfEvents) {
    for (unsigned seed = 1; seed <= 300; ++seed) {
        std::minstd_rand chance(seed);
        std::array<Caller, 2> sides;
        for (int steps = 0; sides[0].exchanges < 10; ++steps) {
            ASSERT_LT(steps, 100'000) << "seed " << seed;
            const size_t one = chance() % 2;
            sides.at(one).step(chance, sides.at(1 - one));
            sides.at(one).deliver_to(sides.at(1 - one), 1 + chance() % 30);
            ASSERT_FALSE(HasFailure()) << "seed " << seed;
        }
    }
}

}  // namespace
}  // namespace ductile::link
