#include "core/scheduling/placement.hpp"

#include <algorithm>
#include <queue>
#include <tuple>

#include "core/scheduling/node_capacity.hpp"

namespace ductile::core {
namespace {

struct Vacancy {
    std::string node;
    int slots;
    int used;
    int allowance;  ///< The processes that it may still get, even if it is oversubscribed.
};

/// The nodes that stay, best first: those that the job is on, then by age, and last the ones it avoids.
NodeCapacities preferred_capacities(const JobView& job) {
    NodeCapacities capacities = capacities_for(job, job.state.seats);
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

/// Counts all nodes if `only` is empty.
int free_places_on(const NodeCapacities& capacities, const JobView& job, const NodeNames& only = {}) {
    int tiles = 0;
    for (const NodeCapacity& capacity : capacities) {
        if (only.empty() || only.contains(capacity.node))
            tiles += (capacity.most - capacity.seated) / job.geometry.tile;
    }
    return tiles * job.geometry.tile;
}

std::vector<Vacancy> vacancies_for(const JobView& job, const NodeCapacities& capacities, const Seats& leavers) {
    std::map<std::string, int> vacated;
    for (const Seat& seat : leavers) ++vacated[seat.node];
    std::vector<Vacancy> vacancies;
    for (const NodeCapacity& capacity : capacities) {
        const NodeState& node = job.pool.nodes.at(capacity.node);
        const int gone = vacated[capacity.node];
        vacancies.push_back({capacity.node, node.slots, node.used - gone * job.geometry.threads,
                             capacity.limit - capacity.seated + gone});
    }
    return vacancies;
}

/// False if the vacancies may not take them all. Those before `first_open` are known to be full.
bool place(std::vector<Vacancy>& vacancies, size_t& first_open, int group, int count, const Geometry& geometry,
           Seats& newcomers) {
    const int tile = geometry.tile;
    const int width = tile * geometry.threads;
    std::map<size_t, int> taken;
    const auto take = [&](size_t index) {
        vacancies[index].used += width;
        vacancies[index].allowance -= tile;
        taken[index] += tile;
        count -= tile;
    };
    while (count > 0 && first_open < vacancies.size()) {
        const Vacancy& vacancy = vacancies[first_open];
        if (vacancy.used + width <= vacancy.slots && vacancy.allowance >= tile) {
            take(first_open);
        } else {
            ++first_open;
        }
    }
    // The least loaded comes first, and among equals the earliest.
    const auto comes_later = [&vacancies](size_t a, size_t b) {
        return std::pair(int64_t{vacancies[a].used} * vacancies[b].slots, a) >
               std::pair(int64_t{vacancies[b].used} * vacancies[a].slots, b);
    };
    std::priority_queue<size_t, std::vector<size_t>, decltype(comes_later)> next(comes_later);
    for (size_t i = 0; i < vacancies.size() && count > 0; ++i) {
        if (vacancies[i].allowance >= tile) next.push(i);
    }
    while (count > 0) {
        if (next.empty()) return false;
        const size_t i = next.top();
        next.pop();
        take(i);
        if (vacancies[i].allowance >= tile) next.push(i);
    }
    for (const auto& [i, places] : taken) {
        newcomers.insert(newcomers.end(), static_cast<size_t>(places), {.group = group, .node = vacancies[i].node});
    }
    return true;
}

/// Uses only the vacancies of the group's nodes, and in their order, unless there are none.
bool place_among(std::vector<Vacancy>& vacancies, size_t& first_open, const JobView& job, size_t group, int count,
                 Seats& newcomers) {
    const std::vector<std::string>& nodes = job.spec.groups[group].nodes;
    std::vector<Vacancy*> originals;
    std::vector<Vacancy> chosen;
    for (const std::string& node : nodes) {
        const auto vacancy = std::ranges::find(vacancies, node, &Vacancy::node);
        if (vacancy == vacancies.end()) continue;
        originals.push_back(&*vacancy);
        chosen.push_back(*vacancy);
        if (group < job.limits.size() && job.limits[group].contains(node)) {
            const int64_t slots = int64_t{job.limits[group].at(node)} * job.geometry.threads;
            chosen.back().slots = static_cast<int>(std::min<int64_t>(vacancy->slots, vacancy->used + slots));
        }
    }
    if (chosen.empty()) return place(vacancies, first_open, static_cast<int>(group), count, job.geometry, newcomers);
    size_t first_chosen = 0;
    const bool are_placed = place(chosen, first_chosen, static_cast<int>(group), count, job.geometry, newcomers);
    for (size_t i = 0; i < chosen.size(); ++i) {
        originals[i]->used = chosen[i].used;
        originals[i]->allowance = chosen[i].allowance;
    }
    return are_placed;
}

/// For a job that minds how many nodes it has, or how much of each.
ResizePlan plan_by_node(const JobView& job, const NodeCapacities& capacities, const std::vector<int>& sizes) {
    auto counts = spread(without_avoided(capacities, job), job.geometry, sum_of(sizes));
    if (!counts) counts = spread(capacities, job.geometry, sum_of(sizes));
    if (!counts && job.spec.oversubscribe) counts = spread(oversubscribed(capacities), job.geometry, sum_of(sizes));
    if (!counts) return {.breaks_shape = true};
    return reseat(job.state, capacities, *counts, sizes, job.geometry.tile);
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
        if (!node.draining) total += std::max(node.slots - node.used + slots, 0) - free_slots(node);
    }
    return total;
}

int usable_places(const JobView& job, bool willingly) {
    NodeCapacities capacities = capacities_for(job, job.state.seats);
    if (willingly) capacities = without_avoided(std::move(capacities), job);
    if (!limits_nodes(job.geometry)) return free_places_on(capacities, job);
    int total = 0;
    const SizeSet totals = totals_on(capacities, job.geometry);
    for (const NodeCapacity& capacity : capacities) total += capacity.held;
    return totals.empty() ? 0 : std::max(totals.max() - total, 0);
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
    return free_places_on(without_avoided(capacities_for(job, job.state.seats), job), job, nodes);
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

bool is_draining(const PoolState& pool, const JobState& job) {
    const std::string* checked = nullptr;  // Neighbours mostly share their node.
    return std::ranges::any_of(job.seats, [&](const Seat& seat) {
        if (checked != nullptr && *checked == seat.node) return false;
        checked = &seat.node;
        return pool.nodes.at(seat.node).draining;
    });
}

ResizePlan plan_resize(const JobView& job, const std::vector<int>& sizes) {
    const NodeCapacities capacities = preferred_capacities(job);
    const bool is_stranded =
        std::ranges::any_of(capacities, [](const NodeCapacity& b) { return b.is_pinned && b.held == 0; });
    if (is_stranded || !job.geometry.totals.contains(sum_of(sizes))) return {.breaks_shape = true};
    if (limits_nodes(job.geometry)) return plan_by_node(job, capacities, sizes);

    ResizePlan plan;
    Seats leavers;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const Seats chosen = choose_leavers(job.pool, job.state, static_cast<int>(group), sizes[group]);
        leavers.insert(leavers.end(), chosen.begin(), chosen.end());
    }
    for (const Seat& seat : leavers) plan.leavers.push_back(seat.member);
    std::sort(plan.leavers.begin(), plan.leavers.end());

    std::vector<Vacancy> vacancies = vacancies_for(job, capacities, leavers);
    const std::vector<int> staying = staying_sizes(job.pool, job.state);
    size_t first_open = 0;
    // Confined groups go first, or the others might take their nodes.
    for (const bool is_confined : {true, false}) {
        for (size_t group = 0; group < sizes.size(); ++group) {
            if (job.spec.groups[group].nodes.empty() == is_confined) continue;
            if (!place_among(vacancies, first_open, job, group, sizes[group] - staying[group], plan.newcomers))
                return {.breaks_shape = true};
        }
    }
    std::ranges::stable_sort(plan.newcomers, {}, &Seat::group);
    return plan;
}

bool fits(const JobView& job, const ResizePlan& plan) {
    if (plan.breaks_shape) return false;
    std::map<std::string, int> change;
    for (const MemberId leaver : plan.leavers) --change[job.state.processes.at(leaver).node];
    NodeLimits limits(job.limits.begin(), job.limits.end());
    return std::ranges::all_of(plan.newcomers, [&](const Seat& seat) {
        const auto group = static_cast<size_t>(seat.group);
        if (group < limits.size() && limits[group].contains(seat.node) && --limits[group][seat.node] < 0) return false;
        const NodeState& node = job.pool.nodes.at(seat.node);
        return node.used + int64_t{++change[seat.node]} * job.geometry.threads <= node.slots;
    });
}

bool has_room(const JobView& job, const std::vector<int>& sizes) {
    if (job.spec.oversubscribe) return !plan_resize(job, sizes).breaks_shape;
    return sum_of(sizes) - sum_of(staying_sizes(job.pool, job.state)) <= usable_places(job, false) &&
           fits(job, plan_resize(job, sizes));
}

}  // namespace ductile::core
