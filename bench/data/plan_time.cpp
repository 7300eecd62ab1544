// The time that one rank takes to plan its part in a shrink from 100,000 ranks to 75,000, for each kind of layout.
// Each figure is that of the slowest of a few ranks.

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "base/duration.hpp"
#include "layout/brokers.hpp"
#include "layout/plan.hpp"

namespace {

using namespace ductile::layout;

constexpr int old_size = 100'000;
constexpr int new_size = 75'000;
constexpr int64_t items_per_rank = 1000;

template <class MakePlan>
void report(const char* name, MakePlan make_plan) {
    double slowest = 0;
    size_t most_peers = 0;
    for (const int rank : {0, 31'337, new_size - 1, old_size - 1}) {
        const ductile::Time start = ductile::monotonic_now();
        const Plan plan = make_plan(Ranks{rank, rank < new_size ? rank : no_rank});
        slowest = std::max(slowest, ductile::to_seconds(ductile::monotonic_now() - start));
        most_peers = std::max(most_peers, plan.sends.size() + plan.receives.size());
    }
    std::printf("%s_ms=%f %s_peers=%zu\n", name, slowest * 1e3, name, most_peers);
}

Distribution grid(int size) {
    Distribution distribution{.item_bytes = 8};
    for (const int parts : choose_process_grid(size, {9000, 9000, 9000}, {0, 0, 0})) {
        distribution.axes.push_back(Axis::even(9000, parts, 2));
    }
    return distribution;
}

Distribution matrix(int size) {
    Distribution distribution{.item_bytes = 8, .column_major = true};
    for (const int parts : choose_process_grid(size, {size, size}, {0, 0})) {
        distribution.axes.push_back(Axis::cyclic(4'000'000, parts, 64));
    }
    return distribution;
}

std::vector<Box> boxes_of(int size) {
    const Distribution distribution = grid(size);
    std::vector<Box> boxes;
    for (int rank = 0; rank < size; ++rank) {
        const auto [x, y, z] = distribution.share(rank).ranges;
        boxes.push_back({3, {x.first, y.first, z.first}, {x.end(), y.end(), z.end()}});
    }
    return boxes;
}

/// All that a rank works out from a save to a load: where its cells go if it leaves, which brokers to tell, and as a
/// broker which copies to compare and whom to pair. What the other ranks would tell it is made beforehand.
void report_saved(const std::vector<int64_t>& counts, const std::vector<int>& new_ranks) {
    const std::vector<Box> puts = boxes_of(old_size);
    const std::vector<Box> gets = boxes_of(new_size);
    const auto brokers = [&] { return BrokerGrid({3, {}, {9000, 9000, 9000}}, puts[0].end, new_size); };
    const auto heard_of = [&, all = brokers()](const std::vector<Box>& boxes) {
        std::vector<Box> heard;
        for (const Box& box : boxes) {
            for (const auto& [broker, part] : all.parts_of(box)) {
                if (broker == 31'337) heard.push_back(part);
            }
        }
        return heard;
    };
    const std::vector<Box> heard_puts = heard_of(puts);
    const std::vector<Box> heard_gets = heard_of(gets);
    report("saved", [&](Ranks ranks) {
        Plan plan = plan_portions(spill(counts, new_ranks, new_size, 8, ranks.before), {}, ranks);
        const auto pair = [&plan](size_t peer, const Box& /*part*/) { plan.sends.push_back({static_cast<int>(peer)}); };
        for (const Box& own : {puts[ranks.before], gets[ranks.before % new_size]}) {
            for (const auto& [broker, part] : brokers().parts_of(own)) pair(broker, part);
        }
        const BoxTree tree(heard_puts);
        for (size_t put = 0; put < heard_puts.size(); ++put) tree.cover(heard_puts[put], pair, put);
        for (const Box& get : heard_gets) tree.cover(get, pair);
        return plan;
    });
}

}  // namespace

int main() {
    const Distribution blocks{{Axis::even(old_size * items_per_rank, old_size)}, 8};
    report("block", [&](Ranks ranks) {
        return plan_move(blocks, {{Axis::even(old_size * items_per_rank, new_size)}, 8}, ranks);
    });
    report("grid", [](Ranks ranks) { return plan_move(grid(old_size), grid(new_size), ranks); });
    report("matrix", [](Ranks ranks) { return plan_move(matrix(old_size), matrix(new_size), ranks); });

    // What the other ranks would contribute to the cuts is known, as all weights are 1.
    const std::vector<double> sums(old_size, items_per_rank);
    const Axis even = Axis::even(old_size * items_per_rank, new_size);
    report("weighted", [&](Ranks ranks) {
        const Range own = blocks.axes[0].range(ranks.before);
        auto cuts = std::make_shared<Cuts>(weighted_cuts(
            sums, ranks.before, own, [](int64_t) { return 1.0; }, new_size));
        for (int part = 0; part < new_size; ++part) (*cuts)[part + 1] = even.range(part).end();
        return plan_move(blocks, {{Axis::cut(cuts)}, 8}, ranks);
    });

    std::vector<int64_t> counts(old_size);
    std::vector<int> new_ranks(old_size, no_rank);
    for (int rank = 0; rank < old_size; ++rank) counts[rank] = rank * int64_t{7919} % (2 * items_per_rank);
    std::iota(new_ranks.begin(), new_ranks.begin() + new_size, 0);
    report("items", [&](Ranks ranks) { return plan_balance(counts, new_ranks, new_size, 8, ranks); });
    report_saved(counts, new_ranks);
}
