#include "model/seat.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/error.hpp"

namespace ductile {
namespace {

std::string encoded(const Seats& seats) {
    std::string bytes;
    binary::write(bytes, seats);
    return bytes;
}

Seats decoded(std::string_view bytes) { return binary::read<Seats>(bytes); }

/// In a form that does not depend on the one under test.
std::string one_by_one(const Seats& seats) {
    std::string bytes;
    for (const Seat& seat : seats) binary::write(bytes, seat);
    return bytes;
}

Seats full_nodes(int nodes, int ranks_each, const std::string& pattern) {
    Seats seats;
    for (int member = 0; member < nodes * ranks_each; ++member) {
        const NodeId id = member / ranks_each;
        seats.push_back({.member = member, .node = fmt::format(fmt::runtime(pattern), id + 1), .node_id = id});
    }
    return seats;
}

TEST(SeatCodec, TakesAFewBytesForAnyNumberOfNumberedNodes) {
    for (const char* pattern : {"node{}", "nid{:06}", "c{}-ib.hall2.example.org", "10.1.0.{}", "host7#{}"}) {
        const Seats seats = full_nodes(1024, 4, pattern);
        EXPECT_LT(encoded(seats).size(), 100U) << pattern;
        EXPECT_EQ(one_by_one(decoded(encoded(seats))), one_by_one(seats)) << pattern;
    }
}

TEST(SeatCodec, TakesAFewBytesForEachNodeThatJoinedOutOfTurn) {
    Seats seats = full_nodes(1024, 1, "node{}");
    std::ranges::shuffle(seats, std::mt19937(1));  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
    for (int id = 0; Seat & seat : seats) seat.member = seat.node_id = id++;
    EXPECT_LT(encoded(seats).size(), 4U * 1024);
}

TEST(SeatCodec, GivesBackAnySeatsAndRefusesThemCutShort) {
    const std::array names{"",   "a", "0", "00", "n0", "n9", "n09", "n010", "n10", "n1.x", "1.", "n12345678901234",
                           "n#2"};
    const std::array numbers{0, 1, 2, 3, 4, -1, INT32_MAX, INT32_MIN};
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        const auto number = [&] { return numbers.at(random() % numbers.size()); };
        const auto maybe = [&] { return random() % 2 == 0 ? std::optional(number()) : std::nullopt; };
        Seats seats;
        for (size_t left = random() % 12; left > 0; --left) {
            const Seat seat{number(), number(), names.at(random() % names.size()),
                            maybe(),  maybe(),  std::vector<int>(random() % 3, number()),
                            number()};
            seats.insert(seats.end(), 1 + random() % 2, seat);
        }
        const std::string bytes = encoded(seats);
        ASSERT_EQ(one_by_one(decoded(bytes)), one_by_one(seats)) << seed;
        EXPECT_THROW(decoded(bytes.substr(0, random() % bytes.size())), Error) << seed;
    }
}

TEST(SeatCodec, RefusesANumberOfSeatsThatItsColumnsOrNoJobHave) {
    const std::string columns = encoded(full_nodes(3, 1, "n{}")).substr(1);
    for (const uint64_t size : {uint64_t{2}, uint64_t{4}, uint64_t{1} << 40}) {
        std::string bytes;
        binary::write(bytes, size);
        EXPECT_THROW(decoded(bytes + columns), Error) << size;
    }
}

TEST(Seats, NewcomersFollowThoseThatStayInTheirGroup) {
    std::vector<MemberId> members;
    for (const Seat& seat : seats_after({{0, 0}, {1, 0}, {2, 1}, {3, 2}}, {{4, 1}, {5, 0}, {6, 1}}, {3, 0}))
        members.push_back(seat.member);
    EXPECT_EQ(members, (std::vector{1, 5, 2, 4, 6}));
}

}  // namespace
}  // namespace ductile
