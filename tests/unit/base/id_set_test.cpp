#include "base/id_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/packet.hpp"

namespace ductile {
namespace {

IdSet runs_of(const std::set<int>& ids) {
    IdSet set;
    for (const int id : ids) set.insert(id);
    return set;
}

TEST(IdSet, ActsAsAPlainSetAndHasOneFormForEachContent) {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto draw = [&](IdSet& set) {
        std::set<int> plain;
        for (auto left = random() % 8; left > 0; --left) {
            const IdSet::Run run{static_cast<int>(random() % 40) - 5, static_cast<int>(random() % 6)};
            set.insert(run);
            for (int id = run.first; id < run.end(); ++id) plain.insert(id);
        }
        return plain;
    };
    for (int round = 0; round < 2000; ++round) {
        IdSet one;
        IdSet other;
        const std::set<int> first = draw(one);
        std::set<int> either = draw(other);
        std::set<int> both;
        std::set<int> rest;
        for (const int id : first) (either.insert(id).second ? rest : both).insert(id);

        ASSERT_EQ(one, runs_of(first));
        ASSERT_EQ(one | other, runs_of(either));
        ASSERT_EQ(one & other, runs_of(both));
        ASSERT_EQ(one - other, runs_of(rest));
        ASSERT_EQ(one.size(), first.size());
        std::set<int> listed;
        for (const int id : one) listed.insert(id);
        ASSERT_EQ(listed, first);
        ASSERT_EQ(one.erase(7), first.contains(7));
        ASSERT_FALSE(one.contains(7));
    }
}

TEST(IdSet, AMillionInARowAreAFewBytes) {
    IdSet set;
    for (int id = 0; id < 1'000'000; ++id) set.insert(id);
    EXPECT_LE(Packet(set).body().size(), 5U);
    EXPECT_EQ(Packet(set).as<IdSet>(), set);
}

}  // namespace
}  // namespace ductile
