#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <set>
#include <string>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "model/size_set.hpp"

namespace ductile {
namespace {

using Members = std::set<int>;

Members members_of(const SizeSet& sizes) {
    Members members;
    for (auto size = sizes.at_least(1); size; size = sizes.at_least(*size + 1)) members.insert(*size);
    return members;
}

/// Some spelling of SIZES, and the sizes that it means.
std::pair<std::string, Members> random_sizes(std::mt19937& random) {
    const int step = 1 + static_cast<int>(random() % 3);
    std::string text = std::to_string(step);
    Members members{step};
    for (size_t parts = random() % 4; parts > 0; --parts) {
        const int first = 1 + static_cast<int>(random() % 30);
        const int last = first + static_cast<int>(random() % 9);
        text += (random() % 2 == 0 ? "," : " , ") + std::to_string(first) +
                (last > first ? ".." + std::to_string(last) : "");
        for (int size = first; size <= last; ++size) {
            if (size % step == 0) members.insert(size);
        }
    }
    return {step == 1 ? text : text + "/" + std::to_string(step), members};
}

TEST(SizeSet, BehavesAsTheSetOfItsMembers) {
    for (unsigned seed = 0; seed < 1000; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        std::mt19937 random(seed);
        const auto [text, members] = random_sizes(random);
        const auto [other_text, others] = random_sizes(random);
        const SizeSet sizes = SizeSet::parse(text);
        ASSERT_EQ(members_of(sizes), members);
        ASSERT_EQ(sizes.count(), std::ssize(members));
        ASSERT_EQ(members_of(SizeSet::parse(sizes.to_string())), members);

        Members common;
        std::ranges::set_intersection(members, others, std::inserter(common, common.end()));
        const SizeSet both = sizes.intersect(SizeSet::parse(other_text));
        std::string bytes;
        binary::write(bytes, both);
        std::string_view rest = bytes;
        ASSERT_EQ(members_of(binary::read<SizeSet>(rest)), common);
    }
}

TEST(SizeSet, IsRefusedFromALinkWhenGarbled) {
    using namespace std::string_view_literals;
    // The number of ranges, their ends, and the step.
    for (std::string_view bytes : {"\1\2\4\0"sv, "\1\4\2\1"sv, "\1\0\2\1"sv, "\1\3\4\2"sv, "\2\5\6\1\2\1"sv}) {
        EXPECT_THROW(binary::read<SizeSet>(bytes), Error);
    }
}

}  // namespace
}  // namespace ductile
