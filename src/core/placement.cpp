#include "core/placement.hpp"

#include <algorithm>
#include <tuple>

#include "core/berths.hpp"
#include "core/seating.hpp"

namespace ductile::core {
namespace {

struct Room {
    std::string node;
    int slots;
    int used;
    int allowance;  ///< The processes that it may still get, even if it is oversubscribed.
};

int free_on(const NodeState& node) { return node.draining ? 0 : std::max(node.slots - node.used, 0); }

bool stays(const PoolState& pool, const JobState& job, const Seat& seat) {
    return !pool.nodes.at(seat.node).draining && !job.is_dismissed(seat.identity());
}

/// The highest ranks leave, except that a node which can be emptied goes before one that cannot: only an empty node
/// can be handed back. Rank 0's node comes last.
Seats choose_leavers(const PoolState& pool, const JobState& job, int group, int size) {
    Seats leavers;
    std::vector<std::string> nodes;
    std::map<std::string, Seats> by_node;
    int surplus = -size;
    for (auto seat = job.seats.rbegin(); seat != job.seats.rend(); ++seat) {
        if (seat->group != group) continue;
        if (!stays(pool, job, *seat)) {
            leavers.push_back(*seat);
            continue;
        }
        if (!by_node.contains(seat->node)) nodes.push_back(seat->node);
        by_node[seat->node].push_back(*seat);
        ++surplus;
    }
    for (const std::string& node : nodes) {
        Seats& seats = by_node[node];
        if (std::ssize(seats) > surplus || node == job.seats.front().node) continue;
        surplus -= static_cast<int>(seats.size());
        leavers.insert(leavers.end(), seats.begin(), seats.end());
        seats.clear();
    }
    std::stable_partition(nodes.begin(), nodes.end(), [&](const auto& node) { return node != job.seats.front().node; });
    for (const std::string& node : nodes) {
        for (const Seat& seat : by_node[node]) {
            if (surplus-- > 0) leavers.push_back(seat);
        }
    }
    return leavers;
}

/// The nodes that stay, best first: those that the job is on, then by age, and last the ones it avoids.
Berths preferred_berths(const PoolState& pool, const Job& job) {
    Berths berths = berths_for(pool, job, job.state().seats);
    std::ranges::sort(berths, {}, [&](const Berth& berth) {
        return std::tuple(job.avoided_nodes().contains(berth.node), berth.seated == 0, pool.nodes.at(berth.node).order);
    });
    return berths;
}

Berths without_avoided(Berths berths, const Job& job) {
    for (Berth& berth : berths) {
        if (job.avoided_nodes().contains(berth.node)) berth.most = berth.seated;
    }
    return berths;
}

Berths oversubscribed(Berths berths) {
    for (Berth& berth : berths) berth.most = berth.limit;
    return berths;
}

int free_places_on(const Berth& berth, const Job& job) {
    return (berth.most - berth.seated) / job.geometry().tile * job.geometry().tile;
}

std::vector<Room> rooms_for(const PoolState& pool, const Job& job, const Berths& berths, const Seats& leavers) {
    std::map<std::string, int> vacated;
    for (const Seat& seat : leavers) ++vacated[seat.node];
    std::vector<Room> rooms;
    for (const Berth& berth : berths) {
        const NodeState& node = pool.nodes.at(berth.node);
        const int gone = vacated[berth.node];
        rooms.push_back(
            {berth.node, node.slots, node.used - gone * job.geometry().threads, berth.limit - berth.seated + gone});
    }
    return rooms;
}

/// False if the rooms may not take them all.
bool place(std::vector<Room>& rooms, int group, int count, const Geometry& geometry, Seats& newcomers) {
    const int tile = geometry.tile;
    const int width = tile * geometry.threads;
    std::vector<int> taken(rooms.size());
    const auto take = [&](size_t index) {
        rooms[index].used += width;
        rooms[index].allowance -= tile;
        taken[index] += tile;
        count -= tile;
    };
    for (size_t i = 0; i < rooms.size(); ++i) {
        while (count > 0 && rooms[i].used + width <= rooms[i].slots && rooms[i].allowance >= tile) take(i);
    }
    const auto less_loaded = [tile](const Room& a, const Room& b) {
        return std::pair(a.allowance < tile, int64_t{a.used} * b.slots) <
               std::pair(b.allowance < tile, int64_t{b.used} * a.slots);
    };
    while (count > 0) {
        const auto room = std::ranges::min_element(rooms, less_loaded);
        if (room == rooms.end() || room->allowance < tile) return false;
        take(static_cast<size_t>(room - rooms.begin()));
    }
    for (size_t i = 0; i < rooms.size(); ++i) {
        newcomers.insert(newcomers.end(), static_cast<size_t>(taken[i]), {.group = group, .node = rooms[i].node});
    }
    return true;
}

/// Uses only the rooms of the group's nodes, and in their order, unless there are none.
bool place_among(std::vector<Room>& rooms, const Job& job, size_t group, int count, Seats& newcomers) {
    const std::vector<std::string>& nodes = job.spec().groups[group].nodes;
    std::vector<Room*> originals;
    std::vector<Room> chosen;
    for (const std::string& node : nodes) {
        const auto room = std::ranges::find(rooms, node, &Room::node);
        if (room == rooms.end()) continue;
        originals.push_back(&*room);
        chosen.push_back(*room);
        if (job.descent() && job.descent()->limits.at(group).contains(node)) {
            const int64_t slots = int64_t{job.descent()->limits[group].at(node)} * job.geometry().threads;
            chosen.back().slots = static_cast<int>(std::min<int64_t>(room->slots, room->used + slots));
        }
    }
    const bool are_placed =
        place(chosen.empty() ? rooms : chosen, static_cast<int>(group), count, job.geometry(), newcomers);
    for (size_t i = 0; i < chosen.size(); ++i) {
        originals[i]->used = chosen[i].used;
        originals[i]->allowance = chosen[i].allowance;
    }
    return are_placed;
}

/// For a job that minds how many nodes it has, or how much of each.
ResizePlan plan_by_node(const Job& job, const Berths& berths, const std::vector<int>& sizes) {
    auto counts = spread(without_avoided(berths, job), job.geometry(), sum_of(sizes));
    if (!counts) counts = spread(berths, job.geometry(), sum_of(sizes));
    if (!counts && job.spec().oversubscribe) counts = spread(oversubscribed(berths), job.geometry(), sum_of(sizes));
    if (!counts) return {.breaks_shape = true};
    return reseat(job.state(), berths, *counts, sizes, job.geometry().tile);
}

}  // namespace

int free_slots(const PoolState& pool) {
    int total = 0;
    for (const auto& [name, node] : pool.nodes) total += free_on(node);
    return total;
}

int coming_slots(const PoolState& pool, const Jobs& jobs) {
    std::map<std::string, int> freed;
    for (const auto& [id, counts] : departures(jobs)) {
        for (const auto& [node, count] : counts) freed[node] += count * pool.jobs.at(id).threads();
    }
    int total = 0;
    for (const auto& [name, slots] : freed) {
        const NodeState& node = pool.nodes.at(name);
        if (!node.draining) total += std::max(node.slots - node.used + slots, 0) - free_on(node);
    }
    return total;
}

int usable_places(const PoolState& pool, const Job& job, bool willingly) {
    Berths berths = berths_for(pool, job, job.state().seats);
    if (willingly) berths = without_avoided(std::move(berths), job);
    int total = 0;
    if (!limits_nodes(job.geometry())) {
        for (const Berth& berth : berths) total += free_places_on(berth, job);
        return total;
    }
    const SizeSet totals = totals_on(berths, job.geometry());
    for (const Berth& berth : berths) total += berth.held;
    return totals.empty() ? 0 : std::max(totals.max() - total, 0);
}

NodeNames confinement_of(const PoolState& pool, const Job& job, int group) {
    NodeNames nodes;
    for (const std::string& name : job.spec().groups[static_cast<size_t>(group)].nodes) {
        if (pool.nodes.contains(name) && !pool.nodes.at(name).draining) nodes.insert(name);
    }
    return nodes;
}

int offerable_places(const PoolState& pool, const Job& job, int group) {
    const NodeNames nodes = confinement_of(pool, job, group);
    if (nodes.empty()) return usable_places(pool, job, true);
    int total = 0;
    for (const Berth& berth : without_avoided(berths_for(pool, job, job.state().seats), job)) {
        if (nodes.contains(berth.node)) total += free_places_on(berth, job);
    }
    return total;
}

int capacity_for(const PoolState& pool, const Job& job) {
    const Berths berths = berths_for(pool, job, job.state().seats, all_others(pool, job));
    const SizeSet totals = totals_on(job.spec().oversubscribe ? oversubscribed(berths) : berths, job.geometry());
    return totals.empty() ? 0 : totals.max();
}

std::vector<int> shaped_sizes(const PoolState& pool, const Job& job, const std::vector<int>& near) {
    if (!has_tied_sizes(job)) return near;
    const std::vector<SizeSet> wanted = wanted_sizes(job.state());
    const Berths berths = berths_for(pool, job, job.state().seats);
    auto sizes = sizes_near(wanted, near, totals_on(berths, job.geometry()));
    if (!sizes) sizes = sizes_near(wanted, near, job.geometry().totals);
    return sizes.value_or(near);
}

std::vector<int> shaped_growth(const PoolState& pool, const Job& job, const std::vector<int>& least,
                               const std::vector<int>& most) {
    if (!has_tied_sizes(job) || least == most) return most;
    std::vector<SizeSet> options = wanted_sizes(job.state());
    for (size_t i = 0; i < options.size(); ++i) options[i] = options[i].intersect(SizeSet::between(least[i], most[i]));
    const Berths berths = without_avoided(berths_for(pool, job, job.state().seats), job);
    return sizes_near(options, most, totals_on(berths, job.geometry())).value_or(least);
}

bool is_draining(const PoolState& pool, const JobState& job) {
    return std::ranges::any_of(job.seats, [&](const Seat& seat) { return pool.nodes.at(seat.node).draining; });
}

std::vector<int> group_sizes(const JobState& job) {
    std::vector<int> sizes(job.groups.size());
    for (const Seat& seat : job.seats) ++sizes[static_cast<size_t>(seat.group)];
    return sizes;
}

std::vector<int> staying_sizes(const PoolState& pool, const JobState& job) {
    std::vector<int> sizes(job.groups.size());
    for (const Seat& seat : job.seats) sizes[static_cast<size_t>(seat.group)] += stays(pool, job, seat) ? 1 : 0;
    return sizes;
}

ResizePlan plan_resize(const PoolState& pool, const Job& job, const std::vector<int>& sizes) {
    const Berths berths = preferred_berths(pool, job);
    const bool is_stranded = std::ranges::any_of(berths, [](const Berth& b) { return b.is_pinned && b.held == 0; });
    if (is_stranded || !job.geometry().totals.contains(sum_of(sizes))) return {.breaks_shape = true};
    if (limits_nodes(job.geometry())) return plan_by_node(job, berths, sizes);

    ResizePlan plan;
    Seats leavers;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const Seats chosen = choose_leavers(pool, job.state(), static_cast<int>(group), sizes[group]);
        leavers.insert(leavers.end(), chosen.begin(), chosen.end());
    }
    for (const Seat& seat : leavers) plan.leavers.push_back(seat.member);
    std::sort(plan.leavers.begin(), plan.leavers.end());

    std::vector<Room> rooms = rooms_for(pool, job, berths, leavers);
    const std::vector<int> staying = staying_sizes(pool, job.state());
    // Confined groups go first, or the others might take their nodes.
    for (const bool is_confined : {true, false}) {
        for (size_t group = 0; group < sizes.size(); ++group) {
            if (job.spec().groups[group].nodes.empty() == is_confined) continue;
            if (!place_among(rooms, job, group, sizes[group] - staying[group], plan.newcomers))
                return {.breaks_shape = true};
        }
    }
    std::ranges::stable_sort(plan.newcomers, {}, &Seat::group);
    return plan;
}

bool fits(const PoolState& pool, const Job& job, const ResizePlan& plan) {
    if (plan.breaks_shape) return false;
    std::map<std::string, int> change;
    for (const MemberId leaver : plan.leavers) --change[job.state().processes.at(leaver).node];
    auto limits = job.descent() ? job.descent()->limits : std::vector<std::map<std::string, int>>();
    return std::ranges::all_of(plan.newcomers, [&](const Seat& seat) {
        const auto group = static_cast<size_t>(seat.group);
        if (group < limits.size() && limits[group].contains(seat.node) && --limits[group][seat.node] < 0) return false;
        const NodeState& node = pool.nodes.at(seat.node);
        return node.used + int64_t{++change[seat.node]} * job.geometry().threads <= node.slots;
    });
}

bool has_room(const PoolState& pool, const Job& job, const std::vector<int>& sizes) {
    if (job.spec().oversubscribe) return !plan_resize(pool, job, sizes).breaks_shape;
    return sum_of(sizes) - sum_of(staying_sizes(pool, job.state())) <= usable_places(pool, job, false) &&
           fits(pool, job, plan_resize(pool, job, sizes));
}

}  // namespace ductile::core
