#include "core/job/spread.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <queue>
#include <set>
#include <tuple>
#include <utility>

#include "model/resource_map.hpp"

namespace ductile::core {
namespace {

int capacity_of(const NodeCapacity& capacity, const Geometry& geometry) {
    const int most = std::min(capacity.most, geometry.most) / geometry.step * geometry.step;
    return most < geometry.fewest ? 0 : most;
}

/// A job takes the first so many nodes of a line-up. The last kind holds the most that any choice of nodes can.
enum class Lineup { rank_zero_first, fullest_first, own_then_largest, largest_first };
constexpr std::array lineups{Lineup::rank_zero_first, Lineup::fullest_first, Lineup::own_then_largest,
                             Lineup::largest_first};

std::vector<size_t> line_up(const NodeCapacities& capacities, const Geometry& geometry, Lineup kind) {
    std::vector<size_t> order;
    for (size_t i = 0; i < capacities.size(); ++i) {
        if (capacity_of(capacities[i], geometry) > 0) {
            order.push_back(i);
        } else if (capacities[i].is_pinned) {
            return {};
        }
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
        const NodeCapacity& capacity = capacities[i];
        const bool leads = (kind == Lineup::rank_zero_first && capacity.has_first) ||
                           (kind == Lineup::own_then_largest && capacity.held > 0);
        const int room = kind >= Lineup::own_then_largest ? capacity_of(capacity, geometry) : 0;
        return std::tuple(capacity.is_pinned, leads, room, capacity.held);
    });
    if (!limits_nodes(geometry)) return order;
    std::set<std::string_view> hosts;
    std::vector<size_t> distinct;
    for (const size_t i : order) {
        if (hosts.insert(host_of(capacities[i].node)).second) distinct.push_back(i);
    }
    return distinct;
}

/// Moves the counts to `total` a step at a time: up on the emptiest node, or down on the fullest.
void level(std::vector<int>& counts, const std::vector<size_t>& nodes, const NodeCapacities& capacities,
           const Geometry& geometry, int total) {
    int lacking = total - sum_of(counts);
    const int sign = lacking > 0 ? 1 : -1;
    std::priority_queue<std::pair<int, int>> next;
    const auto enter = [&](int place) {
        const size_t i = nodes[static_cast<size_t>(place)];
        if (counts[i] == (sign > 0 ? capacity_of(capacities[i], geometry) : geometry.fewest)) return;
        next.emplace(-sign * counts[i], -sign * place);
    };
    for (int place = 0; place < std::ssize(nodes); ++place) enter(place);
    for (; lacking != 0; lacking -= sign * geometry.step) {
        const int place = -sign * next.top().second;
        next.pop();
        counts[nodes[static_cast<size_t>(place)]] += sign * geometry.step;
        enter(place);
    }
}

/// Finds sizes with a given sum. That is subset sum, so the search has a budget; sets with few gaps need next to none.
class Splitter {
public:
    Splitter(const std::vector<SizeSet>& options, const std::vector<int>& near)
        : options_(options), near_(near), sizes_(near.size()), rest_(near.size() + 1) {
        for (size_t group = near.size(); group-- > 0;) {
            const Rest& after = rest_[group + 1];
            rest_[group] = {after.least + options[group].min(), after.near + near[group],
                            after.most + options[group].max()};
        }
    }

    SizeSet span() const {
        return SizeSet::between(SizeSet::capped(rest_.front().least), SizeSet::capped(rest_.front().most));
    }
    const std::vector<int>& sizes() const { return sizes_; }

    bool split(int total, size_t group = 0) {
        if (group == sizes_.size()) return total == 0;
        if (--budget_ < 0 || dead_ends_.contains({group, total})) return false;
        const Rest& after = rest_[group + 1];
        const SizeSet open = options_[group].intersect(SizeSet::between(
            SizeSet::capped(std::max<int64_t>(total - after.most, 1)), SizeSet::capped(total - after.least)));
        // The groups share evenly what the sum is off by.
        const int aim =
            SizeSet::capped(near_[group] + (total - rest_[group].near) / static_cast<int>(sizes_.size() - group));
        const auto works = [&](int size) {
            sizes_[group] = size;
            return split(total - size, group + 1);
        };
        for (auto size = open.at_most(aim); size && budget_ > 0; size = open.at_most(*size - 1)) {
            if (works(*size)) return true;
        }
        for (auto size = open.at_least(aim + 1); size && budget_ > 0; size = open.at_least(*size + 1)) {
            if (works(*size)) return true;
        }
        dead_ends_.emplace(group, total);
        return false;
    }

private:
    /// Sums over a group and all after it.
    struct Rest {
        int64_t least = 0;
        int64_t near = 0;
        int64_t most = 0;
    };

    const std::vector<SizeSet>& options_;
    const std::vector<int>& near_;
    std::vector<int> sizes_;
    std::vector<Rest> rest_;
    std::set<std::pair<size_t, int>> dead_ends_;
    int budget_ = 100'000;
};

}  // namespace

bool limits_nodes(const Geometry& geometry) {
    return geometry.fewest != geometry.tile || geometry.step != geometry.tile ||
           geometry.most + geometry.step <= SizeSet::max_size || geometry.nodes.count() < SizeSet::max_size;
}

int sum_of(const std::vector<int>& sizes) {
    return SizeSet::capped(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
}

SizeSet totals_on(const NodeCapacities& capacities, const Geometry& geometry) {
    std::vector<SizeSet::Range> ranges;
    int nodes = 0;
    int64_t most = 0;
    for (const size_t i : line_up(capacities, geometry, Lineup::largest_first)) {
        most += capacity_of(capacities[i], geometry);
        const int64_t least = int64_t{++nodes} * geometry.fewest;
        if (least > SizeSet::max_size) break;
        if (geometry.nodes.contains(nodes)) ranges.push_back({static_cast<int>(least), SizeSet::capped(most)});
    }
    return SizeSet::of_ranges(ranges).multiples_of(geometry.step).intersect(geometry.totals);
}

std::optional<std::vector<int>> spread(const NodeCapacities& capacities, const Geometry& geometry, int total) {
    if (!geometry.totals.contains(total) || total % geometry.step != 0) return std::nullopt;
    std::vector<size_t> best;
    int64_t fewest_started = INT64_MAX;
    for (const Lineup kind : lineups) {
        std::vector<size_t> order = line_up(capacities, geometry, kind);
        size_t taken = 0;
        int64_t most = 0;
        int64_t kept = 0;
        int64_t topped_up = 0;
        for (int nodes = 1; nodes <= std::ssize(order) && int64_t{nodes} * geometry.fewest <= total; ++nodes) {
            const NodeCapacity& capacity = capacities[order[static_cast<size_t>(nodes - 1)]];
            most += capacity_of(capacity, geometry);
            kept += std::min(capacity.held, capacity_of(capacity, geometry));
            topped_up += std::max(geometry.fewest - capacity.held, 0);
            const int64_t started = std::max(total - kept, topped_up);
            if (most < total || !geometry.nodes.contains(nodes) || started >= fewest_started) continue;
            fewest_started = started;
            taken = static_cast<size_t>(nodes);
        }
        order.resize(taken);
        if (taken > 0) best = std::move(order);
    }
    if (best.empty()) return std::nullopt;

    std::vector<int> counts(capacities.size());
    for (const size_t i : best) {
        const int whole_steps = capacities[i].held / geometry.step * geometry.step;
        counts[i] = std::clamp(whole_steps, geometry.fewest, capacity_of(capacities[i], geometry));
    }
    level(counts, best, capacities, geometry, total);
    return counts;
}

std::optional<std::vector<int>> sizes_near(const std::vector<SizeSet>& options, const std::vector<int>& near,
                                           const SizeSet& totals) {
    if (std::ranges::any_of(options, &SizeSet::empty)) return std::nullopt;
    Splitter splitter(options, near);
    const SizeSet sums = totals.intersect(options.size() == 1 ? options.front() : splitter.span());
    for (auto sum = sums.at_most(sum_of(near)); sum; sum = sums.at_most(*sum - 1)) {
        if (splitter.split(*sum)) return splitter.sizes();
    }
    for (auto sum = sums.at_least(sum_of(near) + 1); sum; sum = sums.at_least(*sum + 1)) {
        if (splitter.split(*sum)) return splitter.sizes();
    }
    return std::nullopt;
}

}  // namespace ductile::core
