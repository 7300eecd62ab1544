#include "layout/id_brokers.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace ductile::layout {
namespace {

TEST(IdBrokers, EachIdHasAPlaceOfItsOwn) {
    constexpr int ranks = 3;
    constexpr int64_t count = 5000;
    for (const int64_t stride : {int64_t{1}, int64_t{2}, int64_t{256}, INT64_MAX / count}) {
        const IdSpace space(-7 * stride, (count - 8) * stride, count, ranks);
        std::vector memory(ranks, std::vector<uint64_t>(IdTable::words_for(space)));
        std::vector<IdTable> tables;
        tables.reserve(ranks);
        for (std::vector<uint64_t>& words : memory) tables.emplace_back(space, words.data());
        const auto address_of = [&](int64_t number) { return space.address_of(space.key_of((number - 7) * stride)); };
        for (int64_t number = 0; number < count; ++number) {
            const auto [broker, key] = address_of(number);
            ASSERT_EQ(tables.at(broker).insert(key, number + 1), 0);
            ASSERT_EQ(tables.at(broker).insert(key, count + 1), number + 1);
        }
        for (int64_t number = -5; number < count + 5; ++number) {
            const auto [broker, key] = address_of(number);
            ASSERT_EQ(tables.at(broker).find(key), number >= 0 && number < count ? number + 1 : 0);
        }
    }
}

TEST(IdBrokers, TablesStaySmallHoweverManyRanksThereAre) {
    constexpr int64_t on_each_rank = 50'000'000;
    for (const int ranks : {1, 7, 100'000}) {
        for (const int64_t stride : {1, 1000}) {
            const IdSpace space(0, on_each_rank * ranks * stride, on_each_rank * ranks, ranks);
            EXPECT_LE(IdTable::words_for(space) * sizeof(uint64_t), size_t{33} << 20);
        }
    }
}

}  // namespace
}  // namespace ductile::layout
