#include "core/scheduling/mapping.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "base/text.hpp"
#include "core/scheduling/placement.hpp"
#include "core/state/naming.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {
namespace {

int cpus_of(const Placement& placement, const NodeState& node) { return node.hardware.count(placement.cpu_unit()); }

/// How many consecutive ranks a node gets before the next has its turn.
int ranks_per_turn(const Placement& placement, const NodeState& node) {
    const Unit unit = placement.rank_by.value_or(placement.map_by);
    if (placement.ranking == Ranking::span) return std::max(node.hardware.count(unit), 1);
    const bool follows_mapping = placement.per_unit == 0 && placement.ranking == Ranking::cycle;
    return unit == Unit::node && (placement.rank_by || follows_mapping) ? 1 : SizeSet::max_size;
}

std::string pools_name_for(const std::string& listed, const PoolState& pool) {
    if (pool.nodes.contains(listed)) return listed;
    std::map<int, std::string> by_age;
    for (const auto& [name, node] : pool.nodes) by_age[node.order] = name;
    const bool is_relative = listed.starts_with("+n") || listed.starts_with("+N");
    int place = 0;
    for (const auto& [order, name] : by_age) {
        if (is_relative ? number_in<int>(listed.substr(2)) == place++ : is_same_host(listed, host_of(name)))
            return name;
    }
    return listed;
}

}  // namespace

bool goes_round_nodes(const Placement& placement) {
    return placement.per_unit == 0 && (placement.spans || placement.map_by == Unit::node);
}

int ranks_per_round(const Placement& placement, const NodeState& node) {
    return goes_round_nodes(placement) ? std::max(node.hardware.count(placement.map_by), 1) : SizeSet::max_size;
}

int most_mapped(const Placement& placement, const NodeState& node) {
    if (placement.per_unit <= 0) return SizeSet::max_size;
    const int64_t most = int64_t{placement.per_unit} * node.hardware.count(placement.map_by);
    return static_cast<int>(std::clamp<int64_t>(most, 0, SizeSet::max_size));
}

int most_bound(const Placement& placement, const NodeState& node) {
    const bool needs_cpus = placement.cpus_per_rank > 1 && !placement.overloads && placement.bound_unit() != Unit::node;
    return needs_cpus && cpus_of(placement, node) > 0 ? cpus_of(placement, node) / placement.cpus_per_rank
                                                      : SizeSet::max_size;
}

int most_at_ease(const JobSpec& spec, const GroupSpec& group, const NodeState& node) {
    const Placement& placement = spec.placement;
    if (placement.cpus_per_rank > 0 || spec.shape.threads > 0) return most_bound(placement, node);
    const bool slots_are_cpus = node.slots == node.hardware.cores || node.slots == node.hardware.hwthreads;
    if (!slots_are_cpus || placement.per_unit > 0 || placement.cpus_per_task > 1) return SizeSet::max_size;
    const int wished = wished_cpus(spec, group);
    return wished > 1 ? std::max(node.slots / wished, 1) : SizeSet::max_size;
}

std::string describe_limits(const Placement& placement) {
    std::vector<std::string> parts;
    if (placement.per_unit > 0) {
        parts.push_back(
            fmt::format("at most {} per {}", counted(placement.per_unit, "rank"), name_of(placement.map_by)));
    }
    if (placement.cpus_per_rank > 1) {
        parts.push_back(counted(placement.cpus_per_rank, name_of(placement.cpu_unit())) + " per rank");
    }
    return join(parts, ", ");
}

void order_by_rank(const JobView& job, ResizePlan& plan) {
    const Placement& placement = job.spec.placement;
    if (!placement.nodes.empty() || ranks_per_turn(placement, {}) == SizeSet::max_size) return;
    if (plan.newcomers.empty()) return;
    const MemberSet leavers = to_set(plan.leavers);
    std::unordered_map<NodeId, int> present;
    for (const Seat& seat : job.state.seats) present[seat.node_id] += leavers.contains(seat.member) ? 0 : 1;
    std::multimap<std::pair<int, int>, Seat> by_turn;
    for (Seat& seat : plan.newcomers) {
        const NodeState& node = job.pool.nodes.at(seat.node);
        const int turn = present[node.order]++ / ranks_per_turn(placement, node);
        by_turn.emplace(std::pair(seat.group, turn), std::move(seat));
    }
    plan.newcomers.clear();
    for (auto& [turn, seat] : by_turn) plan.newcomers.push_back(std::move(seat));
}

Seats leavers_by_mapping(const JobView& job, int group, int size) {
    Seats leavers;
    std::unordered_map<NodeId, std::vector<const Seat*>> staying;
    int surplus = -size;
    for (const Seat& seat : seats_of_group(job.state.seats, group)) {
        if (stays(job.pool, job.state, seat)) {
            staying[seat.node_id].push_back(&seat);
            ++surplus;
        } else {
            leavers.push_back(seat);
        }
    }
    // The node that has had the most rounds comes first, and among equals the one with the highest rank.
    std::priority_queue<std::pair<int64_t, const Seat*>> next;
    const auto enter = [&](const std::vector<const Seat*>& seats) {
        if (seats.empty()) return;
        const int round = ranks_per_round(job.spec.placement, job.pool.nodes.at(seats.back()->node));
        next.emplace((std::ssize(seats) - 1) / round, seats.back());
    };
    for (const auto& [node, seats] : staying) enter(seats);
    while (surplus > 0) {
        std::vector<const Seat*>& seats = staying.at(next.top().second->node_id);
        next.pop();
        for (int i = 0; i < job.geometry.tile && surplus > 0 && !seats.empty(); ++i, --surplus) {
            leavers.push_back(*seats.back());
            seats.pop_back();
        }
        enter(seats);
    }
    return leavers;
}

ListedNodes::ListedNodes(const JobView& job) : job_(job) {
    std::map<std::string, std::string> known;
    for (const RankBlock& block : job.spec.placement.nodes) {
        ends_.push_back((ends_.empty() ? 0 : ends_.back()) + block.ranks);
        if (!known.contains(block.node)) known[block.node] = pools_name_for(block.node, job.pool);
        names_.push_back(known.at(block.node));
    }
}

bool ListedNodes::is_binding() const { return !empty() && job_.state.seats.empty() && job_.state.interruption.empty(); }

const std::string& ListedNodes::node_of(int rank) const {
    return names_.at(static_cast<size_t>(std::ranges::upper_bound(ends_, rank % ends_.back()) - ends_.begin()));
}

std::optional<std::string> ListedNodes::obstacle(int size) const {
    if (!is_binding()) return std::nullopt;
    std::map<std::string, int> ranks;
    for (int rank = 0; rank < size; ++rank) {
        const std::string& name = node_of(rank);
        if (!job_.pool.stays(name)) {
            return fmt::format("rank {} is to run on {}, which is not in the pool, where {}", rank, name,
                               describe_slots(job_.pool));
        }
        ++ranks[name];
    }
    for (const auto& [name, count] : ranks) {
        const NodeState& node = job_.pool.nodes.at(name);
        const std::string many =
            fmt::format("{} to run on {}", count == 1 ? "1 rank is" : counted(count, "rank") + " are", name);
        if (count > node.slots / job_.geometry.threads && !job_.spec.oversubscribe) {
            return fmt::format("{}, which has {}; give it more, or pass --oversubscribe", many,
                               counted(node.slots, "slot"));
        }
        if (gpus_for(job_.spec.shape, count) > node.gpus) {
            return fmt::format("{}, which has {}", many, counted(node.gpus, "GPU"));
        }
    }
    return std::nullopt;
}

}  // namespace ductile::core
