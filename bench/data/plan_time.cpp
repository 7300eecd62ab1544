// The time that one rank takes to plan its part in a shrink from 100,000 ranks to 75,000, for each kind of layout.
// Each figure is that of the slowest of a few ranks.

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "base/duration.hpp"
#include "layout/axis.hpp"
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
}
