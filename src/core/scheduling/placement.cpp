#include "core/scheduling/placement.hpp"

#include <algorithm>
#include <tuple>

#include "core/scheduling/gpu_tally.hpp"
#include "core/scheduling/mapping.hpp"
#include "core/scheduling/node_capacity.hpp"
#include "core/scheduling/vacancies.hpp"

namespace ductile::core {
namespace {

/// Those that the job is on, then by age, and last the ones it avoids.
NodeCapacities best_first(NodeCapacities capacities, const JobView& job) {
    std::ranges::sort(capacities, {}, [&](const NodeCapacity& capacity) {
        return std::tuple(job.avoided.contains(capacity.node), capacity.seated == 0,
                          job.pool.nodes.at(capacity.node).order);
    });
    return capacities;
}

NodeCapacities without_avoided(NodeCapacities capacities, const JobView& job) {
    for (NodeCapacity& capacity : capacities) {
        if (job.avoided.contains(capacity.node)) capacity.most = capacity.seated;
    }
    return capacities;
}

NodeCapacities oversubscribed(NodeCapacities capacities) {
    for (NodeCapacity& capacity : capacities) capacity.most = capacity.limit;
    return capacities;
}

int free_places_on(const NodeCapacities& capacities, const JobView& job) {
    int tiles = 0;
    for (const NodeCapacity& capacity : capacities) tiles += (capacity.most - capacity.seated) / job.geometry.tile;
    return tiles * job.geometry.tile;
}

int processes_to_start(const NodeCapacities& capacities, const std::vector<int>& counts) {
    int total = 0;
    for (size_t i = 0; i < counts.size(); ++i) total += std::max(counts[i] - capacities[i].held, 0);
    return total;
}

/// A job whose ranks go round the nodes takes as many as it can without starting more processes.
std::optional<std::vector<int>> spread_as_mapped(const JobView& job, const NodeCapacities& capacities, int total) {
    auto counts = spread(capacities, job.geometry, total);
    if (!counts || !goes_round_nodes(job.spec.placement)) return counts;
    Geometry wider = job.geometry;
    const int most = std::min(static_cast<int>(capacities.size()), total / wider.fewest);
    for (auto nodes = job.geometry.nodes.at_most(most); nodes; nodes = job.geometry.nodes.at_most(*nodes - 1)) {
        wider.nodes = SizeSet::exactly(*nodes);
        auto other = spread(capacities, wider, total);
        if (other && processes_to_start(capacities, *other) <= processes_to_start(capacities, *counts)) return other;
    }
    return counts;
}

/// For a job that minds how many nodes it has, or how much of each.
ResizePlan plan_by_node(const JobView& job, const NodeCapacities& capacities, const std::vector<int>& sizes) {
    auto counts = spread_as_mapped(job, without_avoided(capacities, job), sum_of(sizes));
    if (!counts) counts = spread_as_mapped(job, capacities, sum_of(sizes));
    if (!counts && job.spec.oversubscribe) counts = spread_as_mapped(job, oversubscribed(capacities), sum_of(sizes));
    if (!counts) return {.breaks_shape = true};
    return reseat(job.state, capacities, *counts, sizes, job.geometry.tile);
}

Seats leavers_for(const JobView& job, const std::vector<int>& sizes) {
    const bool keeps_pattern = goes_round_nodes(job.spec.placement) || !job.spec.placement.nodes.empty();
    Seats leavers;
    for (int group = 0; const int size : sizes) {
        if (!all_stay(job.pool, job.state) || job.state.group_size(group) > size) {
            const Seats chosen =
                keeps_pattern ? leavers_by_mapping(job, group, size) : choose_leavers(job.pool, job.state, group, size);
            leavers.insert(leavers.end(), chosen.begin(), chosen.end());
        }
        ++group;
    }
    return leavers;
}

ResizePlan plan_by_slot(const JobView& job, const NodeCapacities& capacities, const Seats& leavers,
                        const std::vector<int>& sizes) {
    ResizePlan plan;
    for (const Seat& seat : leavers) plan.leavers.push_back(seat.member);
    std::sort(plan.leavers.begin(), plan.leavers.end());

    Vacancies vacancies(job, capacities, leavers);
    const std::vector<int> staying = staying_sizes(job.pool, job.state);
    // Confined groups go first, or the others might take their nodes.
    for (const bool is_confined : {true, false}) {
        int first_rank = 0;
        for (size_t group = 0; group < sizes.size(); first_rank += sizes[group++]) {
            if (job.spec.groups[group].nodes.empty() == is_confined) continue;
            const int count = sizes[group] - staying[group];
            if (!vacancies.place(static_cast<int>(group), first_rank + staying[group], count, plan.newcomers))
                return {.breaks_shape = true};
        }
    }
    if (!std::ranges::is_sorted(plan.newcomers, {}, &Seat::group))
        std::ranges::stable_sort(plan.newcomers, {}, &Seat::group);
    return plan;
}

/// Most plans need only the nodes that have a free slot or get one, and then cost no look at a large job's others.
std::optional<ResizePlan> plan_on_vacant_nodes(const JobView& job, const std::vector<int>& sizes) {
    if (limits_nodes(job.geometry) || names_nodes(job.spec) || job.spec.activation == Activation::single)
        return std::nullopt;
    const Seats leavers = leavers_for(job, sizes);
    NodeNames nodes;
    if (sum_of(sizes) > job.state.size() - std::ssize(leavers)) {
        nodes = job.pool.vacant;
        nodes.merge(nodes_of(leavers));
    }
    ResizePlan plan = plan_by_slot(job, best_first(capacities_among(job, nodes), job), leavers, sizes);
    if (!fits(job, plan)) return std::nullopt;
    return plan;
}

ResizePlan plan_on_all_nodes(const JobView& job, const std::vector<int>& sizes) {
    const NodeCapacities capacities = best_first(capacities_for(job, job.state.seats), job);
    const auto is_stranded = [](const NodeCapacity& capacity) { return capacity.is_pinned && capacity.held == 0; };
    if (std::ranges::any_of(capacities, is_stranded)) return {.breaks_shape = true};
    return limits_nodes(job.geometry) ? plan_by_node(job, capacities, sizes)
                                      : plan_by_slot(job, capacities, leavers_for(job, sizes), sizes);
}

}  // namespace

int coming_slots(const Context& context, const Jobs& jobs) {
    const PoolState& pool = context.pool();
    std::map<std::string, int> freed;
    for (const auto& [id, counts] : departures(context, jobs)) {
        for (const auto& [node, count] : counts) freed[node] += count * pool.jobs.at(id).threads();
    }
    int total = 0;
    for (const auto& [name, slots] : freed) {
        const NodeState& node = pool.nodes.at(name);
        if (!node.draining) total += std::max(node.slots - node.used + slots, 0) - node.free_slots();
    }
    return total;
}

int usable_places(const JobView& job, bool willingly) {
    NodeCapacities capacities =
        limits_nodes(job.geometry) ? capacities_for(job, job.state.seats) : capacities_among(job, job.pool.vacant);
    if (willingly) capacities = without_avoided(std::move(capacities), job);
    if (!limits_nodes(job.geometry)) return free_places_on(capacities, job);
    int total = 0;
    const SizeSet totals = totals_on(capacities, job.geometry);
    for (const NodeCapacity& capacity : capacities) total += capacity.held;
    return totals.empty() ? 0 : std::max(totals.max() - total, 0);
}

bool names_nodes(const JobSpec& spec) {
    return !spec.placement.nodes.empty() ||
           std::ranges::any_of(spec.groups, [](const GroupSpec& group) { return !group.nodes.empty(); });
}

NodeNames confinement_of(const JobView& job, int group) {
    NodeNames nodes;
    for (const std::string& name : job.spec.groups[static_cast<size_t>(group)].nodes) {
        if (job.pool.stays(name)) nodes.insert(name);
    }
    return nodes;
}

int offerable_places(const JobView& job, int group) {
    const NodeNames nodes = confinement_of(job, group);
    if (nodes.empty()) return usable_places(job, true);
    return free_places_on(without_avoided(capacities_among(job, nodes), job), job);
}

int capacity_for(const JobView& job) {
    const NodeCapacities capacities = capacities_when_alone(job);
    const SizeSet totals = totals_on(job.spec.oversubscribe ? oversubscribed(capacities) : capacities, job.geometry);
    return totals.empty() ? 0 : totals.max();
}

std::vector<int> shaped_sizes(const JobView& job, const std::vector<int>& near) {
    if (!has_tied_sizes(job)) return near;
    const std::vector<SizeSet> wanted = wanted_sizes(job.state);
    const NodeCapacities capacities = capacities_for(job, job.state.seats);
    auto sizes = sizes_near(wanted, near, totals_on(capacities, job.geometry));
    if (!sizes) sizes = sizes_near(wanted, near, job.geometry.totals);
    return sizes.value_or(near);
}

std::vector<int> shaped_growth(const JobView& job, const std::vector<int>& least, const std::vector<int>& most) {
    if (!has_tied_sizes(job) || least == most) return most;
    std::vector<SizeSet> options = wanted_sizes(job.state);
    for (size_t i = 0; i < options.size(); ++i) options[i] = options[i].intersect(SizeSet::between(least[i], most[i]));
    const NodeCapacities capacities = without_avoided(capacities_for(job, job.state.seats), job);
    return sizes_near(options, most, totals_on(capacities, job.geometry)).value_or(least);
}

bool is_draining(const PoolState& pool, const JobState& job) { return !(job.nodes - pool.staying).empty(); }

ResizePlan plan_resize(const JobView& job, const std::vector<int>& sizes) {
    if (!job.geometry.totals.contains(sum_of(sizes))) return {.breaks_shape = true};
    std::optional<ResizePlan> on_vacant = plan_on_vacant_nodes(job, sizes);
    ResizePlan plan = on_vacant ? std::move(*on_vacant) : plan_on_all_nodes(job, sizes);
    order_by_rank(job, plan);
    GpuTally(job, job.state.seats).with_others().equip(plan);
    return plan;
}

bool fits(const JobView& job, const ResizePlan& plan) {
    if (plan.breaks_shape || plan.newcomers.empty()) return !plan.breaks_shape;
    std::map<std::string, int> change;
    for (const MemberId leaver : plan.leavers) --change[job.state.processes.at(leaver).node];
    NodeLimits limits(job.limits.begin(), job.limits.end());
    for (const Seat& seat : plan.newcomers) {
        const auto group = static_cast<size_t>(seat.group);
        if (group < limits.size() && limits[group].contains(seat.node) && --limits[group][seat.node] < 0) return false;
    }
    return std::ranges::all_of(stretches_of(plan.newcomers), [&](std::span<const Seat> neighbours) {
        const std::string& name = neighbours.front().node;
        const NodeState& node = job.pool.nodes.at(name);
        const int64_t more = change[name] += static_cast<int>(neighbours.size());
        return node.used + more * job.geometry.threads <= node.slots;
    });
}

bool has_room(const JobView& job, const std::vector<int>& sizes) {
    if (job.spec.oversubscribe) return !plan_resize(job, sizes).breaks_shape;
    return sum_of(sizes) - sum_of(staying_sizes(job.pool, job.state)) <= usable_places(job, false) &&
           fits(job, plan_resize(job, sizes));
}

}  // namespace ductile::core
