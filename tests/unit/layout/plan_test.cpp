// The planner against an oracle that places every single item by brute force.

#include "layout/plan.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "layout/axis.hpp"

namespace ductile::layout {
namespace {

using Items = std::vector<int64_t>;
constexpr int64_t item_bytes = sizeof(int64_t);
constexpr int64_t unwritten = -1;

int pick(int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

/// The ranks of each member: some stay, in order, some leave and some come.
std::vector<Ranks> pick_members(int old_size, int new_size) {
    std::vector<Ranks> members;
    members.reserve(old_size);
    int after = 0;
    for (int before = 0; before < old_size; ++before) {
        members.push_back({before, after < new_size && pick(0, 3) > 0 ? after++ : no_rank});
    }
    while (after < new_size) members.push_back({no_rank, after++});
    return members;
}

void copy(const Items& source, const Region& from, Items& target, const Region& to) {
    RC_ASSERT(from.size() == to.size());
    Cursor reader(from);
    Cursor writer(to);
    while (reader.left() > 0) {
        RC_ASSERT(writer.offset() / item_bytes < std::ssize(target));
        RC_ASSERT(target.at(writer.offset() / item_bytes) == unwritten);
        copy_bytes(reinterpret_cast<const std::byte*>(source.data()), reader,
                   reinterpret_cast<std::byte*>(target.data()), writer, item_bytes);
    }
}

struct Outcome {
    std::vector<Items> shares;
    int64_t sent_items = 0;
};

/// Carries out all members' plans, whose sends and receives must pair up.
template <class MakePlan>
Outcome carry_out(const std::vector<Items>& old_shares, int new_size, const std::vector<Ranks>& members,
                  MakePlan make_plan) {
    std::map<std::pair<int, int>, Region> sends;
    std::vector<Plan> plans;
    for (const Ranks ranks : members) {
        const Plan& plan = plans.emplace_back(make_plan(ranks));
        RC_ASSERT(plan.old_bytes == (ranks.before == no_rank ? 0 : std::ssize(old_shares[ranks.before]) * item_bytes));
        for (const Transfer& send : plan.sends) {
            RC_ASSERT(send.peer != ranks.after && send.region.size() > 0);
            RC_ASSERT(sends.emplace(std::pair(ranks.before, send.peer), send.region).second);
        }
    }
    Outcome outcome{std::vector<Items>(new_size)};
    for (size_t member = 0; member < members.size(); ++member) {
        const Ranks ranks = members[member];
        const Plan& plan = plans[member];
        Items share(plan.new_bytes / item_bytes, unwritten);
        if (ranks.before != no_rank) copy(old_shares[ranks.before], plan.kept_from, share, plan.kept_to);
        for (const Transfer& receive : plan.receives) {
            const auto send = sends.extract({receive.peer, ranks.after});
            RC_ASSERT(!send.empty());
            copy(old_shares[receive.peer], send.mapped(), share, receive.region);
            outcome.sent_items += receive.region.size() / item_bytes;
        }
        if (ranks.after != no_rank) outcome.shares[ranks.after] = share;
    }
    RC_ASSERT(sends.empty());
    return outcome;
}

/// An axis, and the global indices that each part stores, worked out without it.
struct KnownAxis {
    Axis axis;
    std::vector<Items> indices;
};

KnownAxis even_axis(int extent, int parts, int ghost) {
    std::vector<int> counts(parts);
    for (int index = 0; index < extent; ++index) ++counts[index % parts];
    KnownAxis known{Axis::even(extent, parts, ghost), std::vector<Items>(parts)};
    for (int part = 0, first = 0; part < parts; first += counts[part++]) {
        if (counts[part] == 0) continue;
        for (int index = first - ghost; index < first + counts[part] + ghost; ++index)
            known.indices[part].push_back(index);
    }
    return known;
}

KnownAxis cyclic_axis(int extent, int parts, int block) {
    KnownAxis known{Axis::cyclic(extent, parts, block), std::vector<Items>(parts)};
    for (int index = 0; index < extent; ++index) known.indices[index / block % parts].push_back(index);
    return known;
}

KnownAxis cut_axis(int extent, int parts) {
    Cuts cuts{0, extent};
    while (std::ssize(cuts) <= parts) cuts.push_back(pick(0, extent));
    std::ranges::sort(cuts);
    KnownAxis known{Axis::cut(std::make_shared<Cuts>(cuts)), std::vector<Items>(parts)};
    for (int part = 0; part < parts; ++part) {
        for (int64_t index = cuts[part]; index < cuts[part + 1]; ++index) known.indices[part].push_back(index);
    }
    return known;
}

/// Each rank's storage, with every item's global coordinates for its value.
std::vector<Items> shares_of(const std::vector<KnownAxis>& axes, bool column_major) {
    std::vector<Items> shares{{0}};
    for (const KnownAxis& axis : axes) {
        std::vector<Items> finer;
        for (const Items& outer : shares) {
            for (const Items& inner : axis.indices) {
                Items& share = finer.emplace_back(outer.size() * inner.size());
                for (size_t i = 0; i < outer.size(); ++i) {
                    for (size_t j = 0; j < inner.size(); ++j) {
                        share[column_major ? j * outer.size() + i : i * inner.size() + j] =
                            outer[i] * 1000 + inner[j] + 10;
                    }
                }
            }
        }
        shares = finer;
    }
    return shares;
}

/// Returns how many items were sent, and how many a rank has now that it did not have before.
std::pair<int64_t, int64_t> check_move(const std::vector<KnownAxis>& from, const std::vector<KnownAxis>& to) {
    const bool column_major = pick(0, 1) == 1;
    const auto distribution = [column_major](const std::vector<KnownAxis>& axes) {
        Distribution result{{}, item_bytes, column_major};
        for (const KnownAxis& known : axes) result.axes.push_back(known.axis);
        return result;
    };
    const std::vector<Items> before = shares_of(from, column_major);
    const std::vector<Items> after = shares_of(to, column_major);
    const int new_size = static_cast<int>(after.size());
    const std::vector<Ranks> members = pick_members(static_cast<int>(before.size()), new_size);
    const Outcome outcome = carry_out(
        before, new_size, members, [&](Ranks ranks) { return plan_move(distribution(from), distribution(to), ranks); });
    RC_ASSERT(outcome.shares == after);
    int64_t foreign = 0;
    for (const Ranks ranks : members) {
        if (ranks.after == no_rank) continue;
        for (const int64_t item : after[ranks.after]) {
            foreign += ranks.before == no_rank || std::ranges::count(before[ranks.before], item) == 0 ? 1 : 0;
        }
    }
    return {outcome.sent_items, foreign};
}

TEST(Plan, MovesOnlyTheBlockItemsThatChangeOwner) {
    EXPECT_TRUE(rc::check([] {
        const int extent = pick(0, 40);
        const auto axis = [&] {
            return pick(0, 1) == 1 ? even_axis(extent, pick(1, 9), 0) : cut_axis(extent, pick(1, 9));
        };
        const auto [sent, foreign] = check_move({axis()}, {axis()});
        RC_ASSERT(sent == foreign);
    }));
}

TEST(Plan, FillsGridsAndTheirGhostCells) {
    EXPECT_TRUE(rc::check([] {
        std::vector<KnownAxis> from;
        std::vector<KnownAxis> to;
        int ghosts = 0;
        for (int dims = pick(1, 3); dims > 0; --dims) {
            const int extent = pick(1, 7);
            const int ghost = pick(0, 1) * pick(1, 3);
            from.push_back(even_axis(extent, pick(1, 4), ghost));
            to.push_back(even_axis(extent, pick(1, 4), ghost));
            ghosts += ghost;
        }
        const auto [sent, foreign] = check_move(from, to);
        RC_ASSERT(ghosts > 0 || sent == foreign);
    }));
}

TEST(Plan, MovesOnlyTheBlockCyclicItemsThatChangeOwner) {
    EXPECT_TRUE(rc::check([] {
        std::vector<KnownAxis> from;
        std::vector<KnownAxis> to;
        for (int dims = 2; dims > 0; --dims) {
            const int extent = pick(0, 37);
            const int block = pick(1, 6);
            from.push_back(cyclic_axis(extent, pick(1, 6), block));
            to.push_back(cyclic_axis(extent, pick(1, 6), block));
        }
        const auto [sent, foreign] = check_move(from, to);
        RC_ASSERT(sent == foreign);
    }));
}

TEST(Plan, BalancesItemsWithTheFewestMoves) {
    EXPECT_TRUE(rc::check([] {
        const int new_size = pick(1, 8);
        std::vector<Items> before(pick(1, 8));
        Items counts;
        int64_t total = 0;
        for (Items& share : before) {
            for (int left = pick(0, 1) * pick(0, 30); left > 0; --left) share.push_back(total++);
            counts.push_back(std::ssize(share));
        }
        const std::vector<Ranks> members = pick_members(static_cast<int>(before.size()), new_size);
        std::vector<int> new_ranks;
        int64_t can_stay = 0;
        int64_t odd = total % new_size;
        for (size_t rank = 0; rank < before.size(); ++rank) {
            new_ranks.push_back(members[rank].after);
            if (members[rank].after == no_rank) continue;
            can_stay +=
                std::min(counts[rank], total / new_size) + (counts[rank] > total / new_size && odd-- > 0 ? 1 : 0);
        }
        const Outcome outcome = carry_out(before, new_size, members, [&](Ranks ranks) {
            return plan_balance(counts, new_ranks, new_size, item_bytes, ranks);
        });
        Items all;
        for (const Items& share : outcome.shares) {
            RC_ASSERT(std::ssize(share) == total / new_size || std::ssize(share) == total / new_size + 1);
            all.insert(all.end(), share.begin(), share.end());
        }
        std::ranges::sort(all);
        Items expected(total);
        std::iota(expected.begin(), expected.end(), 0);
        RC_ASSERT(all == expected);
        RC_ASSERT(outcome.sent_items == total - can_stay);
    }));
}

TEST(Weights, GiveEachItemToThePartThatHasItsMiddle) {
    EXPECT_TRUE(rc::check([] {
        std::vector<double> weights(pick(1, 40));
        for (double& weight : weights) weight = pick(0, 2) * pick(0, 50);
        weights[pick(0, static_cast<int>(weights.size()) - 1)] += 1;
        const KnownAxis old = cut_axis(static_cast<int>(weights.size()), pick(1, 6));
        const int new_size = pick(1, 9);
        std::vector<double> sums;
        for (const Items& items : old.indices) {
            sums.push_back(0);
            for (const int64_t item : items) sums.back() += weights[item];
        }
        Cuts cuts(new_size + 1);
        for (int rank = 0; rank < old.axis.parts(); ++rank) {
            const Cuts own = weighted_cuts(
                sums, rank, old.axis.range(rank), [&](int64_t i) { return weights[i]; }, new_size);
            std::ranges::transform(cuts, own, cuts.begin(), std::ranges::max);
        }
        const double per_part = std::reduce(sums.begin(), sums.end()) / new_size;
        Cuts expected(new_size + 1);
        double before = 0;
        for (const double weight : weights) {
            for (int part = 1; part <= new_size; ++part) {
                expected[part] += part == new_size || before + weight / 2 < per_part * part ? 1 : 0;
            }
            before += weight;
        }
        RC_ASSERT(cuts == expected);
    }));
}

TEST(Plan, NamesOnlyNeighboursInAHugeJob) {
    const int64_t extent = int64_t{1} << 50;
    const Plan plan =
        plan_move({{Axis::even(extent, 100'000)}, 8}, {{Axis::even(extent, 150'000)}, 8}, {77'777, 77'777});
    EXPECT_LE(plan.sends.size(), 3);
    EXPECT_LE(plan.receives.size(), 2);
    int64_t received = 0;
    for (const Transfer& receive : plan.receives) received += receive.region.size();
    EXPECT_EQ(received, plan.new_bytes);
}

TEST(Plan, NeedsASecondBufferOnlyWhereKeptDataShifts) {
    const Distribution two{{Axis::even(60, 2)}};
    const Distribution three{{Axis::even(60, 3)}};
    EXPECT_TRUE(plan_move(two, three, {0, 0}).fits_one_buffer());
    EXPECT_TRUE(plan_move(three, two, {0, 0}).fits_one_buffer());
    EXPECT_FALSE(plan_move(two, three, {1, 1}).fits_one_buffer());
}

TEST(ProcessGrid, HasTheLeastSurfaceWithinItsLimits) {
    using Parts = std::vector<int>;
    EXPECT_EQ(choose_process_grid(6, {100, 100}, {0, 0}), (Parts{2, 3}));
    EXPECT_EQ(choose_process_grid(8, {50, 50, 50}, {0, 0, 0}), (Parts{2, 2, 2}));
    EXPECT_EQ(choose_process_grid(4, {1000, 10}, {0, 0}), (Parts{4, 1}));
    EXPECT_EQ(choose_process_grid(4, {1000, 10}, {1, 0}), (Parts{1, 4}));
    EXPECT_EQ(choose_process_grid(7, {9}, {0}), (Parts{7}));
    EXPECT_EQ(choose_process_grid(6, {2, 3}, {0, 0}), (Parts{2, 3}));
}

}  // namespace
}  // namespace ductile::layout
