#include "model/size_set.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace ductile {
namespace {

TEST(SizeSet, ReadsEverySpelling) {
    EXPECT_EQ(SizeSet::parse("4").to_string(), "4");
    EXPECT_EQ(SizeSet::parse("2..8").to_string(), "2..8");
    EXPECT_EQ(SizeSet::parse("2..").max(), SizeSet::max_size);
    EXPECT_EQ(SizeSet::parse(" 16, 1,4 ,9").to_string(), "1,4,9,16");
    EXPECT_EQ(SizeSet::parse("1..3,2..5,6").to_string(), "1..6");
    EXPECT_EQ(SizeSet::parse("1..9/2").to_string(), "2..8/2");
}

TEST(SizeSet, RefusesWhatIsNoSize) {
    for (const char* text : {"", "0", "-1", "8..2", "..4", "4,", "2-8", "four", "1.5", "99999999999", "3/2", "4/0"}) {
        EXPECT_THROW(SizeSet::parse(text), InputError) << text;
    }
}

TEST(SizeSet, FindsNeighbours) {
    const SizeSet sizes = SizeSet::parse("2,5..11").multiples_of(2);
    EXPECT_EQ(sizes.at_most(1), std::nullopt);
    EXPECT_EQ(sizes.at_most(5), 2);
    EXPECT_EQ(sizes.at_most(9), 8);
    EXPECT_EQ(sizes.at_least(3), 6);
    EXPECT_EQ(sizes.at_least(7), 8);
    EXPECT_EQ(sizes.at_least(11), std::nullopt);
}

TEST(SizeSet, Intersects) {
    EXPECT_EQ(SizeSet::parse("2..").intersect(SizeSet::parse("1,4,9,16")).to_string(), "4,9,16");
    EXPECT_EQ(SizeSet::parse("1..20/2").intersect(SizeSet::parse("1../3")).to_string(), "6..18/6");
    EXPECT_TRUE(SizeSet::parse("2..3").intersect(SizeSet::exactly(4)).empty());
}

TEST(Wishes, AreAbsoluteRelativeOrByGroup) {
    EXPECT_EQ(parse_wishes("-2").at(0).change, -2);
    const auto wishes = parse_wishes("ocean=+1  air=2..4");
    ASSERT_EQ(wishes.size(), 2U);
    EXPECT_EQ(wishes[0].group, "ocean");
    EXPECT_EQ(wishes[0].change, 1);
    EXPECT_EQ(wishes[1].sizes.to_string(), "2..4");
    EXPECT_THROW(parse_wishes("ocean=1 4"), InputError);
}

}  // namespace
}  // namespace ductile
