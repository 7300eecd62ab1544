#include "core/placement.hpp"

#include <algorithm>
#include <tuple>

namespace ductile::core {
namespace {

struct Room {
    std::string node;
    int slots;
    int used;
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
std::vector<Room> rooms_for(const PoolState& pool, const Job& job, const Seats& leavers) {
    std::map<std::string, int> vacated;
    for (const Seat& seat : leavers) ++vacated[seat.node];
    std::vector<Room> rooms;
    for (const auto& [name, node] : pool.nodes) {
        if (!node.draining) rooms.push_back({name, node.slots, node.used - vacated[name]});
    }
    const NodeNames own = nodes_of(job.state().seats);
    const auto preference = [&](const Room& room) {
        return std::tuple(job.avoided_nodes().contains(room.node), !own.contains(room.node),
                          pool.nodes.at(room.node).order);
    };
    std::sort(rooms.begin(), rooms.end(), [&](const Room& a, const Room& b) { return preference(a) < preference(b); });
    return rooms;
}

void place(std::vector<Room>& rooms, int group, int count, int tile, Seats& newcomers) {
    std::vector<int> taken(rooms.size());
    const auto take = [&](size_t index) {
        rooms[index].used += tile;
        taken[index] += tile;
        count -= tile;
    };
    for (size_t i = 0; i < rooms.size(); ++i) {
        while (count > 0 && rooms[i].used + tile <= rooms[i].slots) take(i);
    }
    const auto less_loaded = [](const Room& a, const Room& b) {
        return int64_t{a.used} * b.slots < int64_t{b.used} * a.slots;
    };
    while (count > 0)
        take(static_cast<size_t>(std::min_element(rooms.begin(), rooms.end(), less_loaded) - rooms.begin()));
    for (size_t i = 0; i < rooms.size(); ++i) {
        newcomers.insert(newcomers.end(), static_cast<size_t>(taken[i]), {.group = group, .node = rooms[i].node});
    }
}

/// Uses only the rooms of the group's nodes, and in their order, unless there are none.
void place_among(std::vector<Room>& rooms, const Job& job, size_t group, int count, Seats& newcomers) {
    const std::vector<std::string>& nodes = job.spec().groups[group].nodes;
    std::vector<Room*> originals;
    std::vector<Room> chosen;
    for (const std::string& node : nodes) {
        const auto room = std::ranges::find(rooms, node, &Room::node);
        if (room == rooms.end()) continue;
        originals.push_back(&*room);
        chosen.push_back(*room);
        if (job.descent() && job.descent()->limits.at(group).contains(node)) {
            chosen.back().slots = std::min(room->slots, room->used + job.descent()->limits[group].at(node));
        }
    }
    place(chosen.empty() ? rooms : chosen, static_cast<int>(group), count, job.spec().tile, newcomers);
    for (size_t i = 0; i < chosen.size(); ++i) originals[i]->used = chosen[i].used;
}

}  // namespace

int free_slots(const PoolState& pool) {
    int total = 0;
    for (const auto& [name, node] : pool.nodes) total += free_on(node);
    return total;
}

std::map<std::string, int> room_to_come(const PoolState& pool, const Jobs& jobs) {
    std::map<std::string, int> room;
    for (const auto& [name, node] : pool.nodes) {
        if (!node.draining) room[name] = node.slots;
    }
    for (const auto& [id, job] : jobs) {
        if (job.is_closing()) continue;
        const JobState& state = job.state();
        for (const Seat& seat : state.resize ? state.resize->after : state.seats) {
            if (state.processes.contains(seat.member) && room.contains(seat.node)) --room[seat.node];
        }
    }
    return room;
}

int coming_slots(const PoolState& pool, const Jobs& jobs) {
    int total = 0;
    for (const auto& [node, slots] : room_to_come(pool, jobs)) total += std::max(slots, 0);
    return total - free_slots(pool);
}

int usable_slots(const PoolState& pool, const Job& job, bool willingly) {
    const int tile = job.spec().tile;
    int total = 0;
    for (const auto& [name, node] : pool.nodes) {
        if (!willingly || !job.avoided_nodes().contains(name)) total += free_on(node) / tile * tile;
    }
    return total;
}

NodeNames confinement_of(const PoolState& pool, const Job& job, int group) {
    NodeNames nodes;
    for (const std::string& name : job.spec().groups[static_cast<size_t>(group)].nodes) {
        if (pool.nodes.contains(name) && !pool.nodes.at(name).draining) nodes.insert(name);
    }
    return nodes;
}

int offerable_slots(const PoolState& pool, const Job& job, int group) {
    const NodeNames nodes = confinement_of(pool, job, group);
    if (nodes.empty()) return usable_slots(pool, job, true);
    const int tile = job.spec().tile;
    int total = 0;
    for (const std::string& name : nodes) {
        if (!job.avoided_nodes().contains(name)) total += free_on(pool.nodes.at(name)) / tile * tile;
    }
    return total;
}

int capacity_for(const PoolState& pool, const Job& job) {
    const int tile = job.spec().tile;
    int total = 0;
    for (const auto& [name, node] : pool.nodes) {
        if (!node.draining) total += job.spec().oversubscribe ? node.slots : node.slots / tile * tile;
    }
    return total;
}

bool is_draining(const PoolState& pool, const JobState& job) {
    return std::ranges::any_of(job.seats, [&](const Seat& seat) { return pool.nodes.at(seat.node).draining; });
}

std::vector<int> staying_sizes(const PoolState& pool, const JobState& job) {
    std::vector<int> sizes(job.groups.size());
    for (const Seat& seat : job.seats) sizes[static_cast<size_t>(seat.group)] += stays(pool, job, seat) ? 1 : 0;
    return sizes;
}

ResizePlan plan_resize(const PoolState& pool, const Job& job, const std::vector<int>& sizes) {
    ResizePlan plan;
    Seats leavers;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const Seats chosen = choose_leavers(pool, job.state(), static_cast<int>(group), sizes[group]);
        leavers.insert(leavers.end(), chosen.begin(), chosen.end());
    }
    for (const Seat& seat : leavers) plan.leavers.push_back(seat.member);
    std::sort(plan.leavers.begin(), plan.leavers.end());

    std::vector<Room> rooms = rooms_for(pool, job, leavers);
    const std::vector<int> staying = staying_sizes(pool, job.state());
    // Confined groups go first, or the others might take their nodes.
    for (const bool is_confined : {true, false}) {
        for (size_t group = 0; group < sizes.size(); ++group) {
            if (job.spec().groups[group].nodes.empty() == is_confined) continue;
            place_among(rooms, job, group, sizes[group] - staying[group], plan.newcomers);
        }
    }
    std::ranges::stable_sort(plan.newcomers, {}, &Seat::group);
    return plan;
}

bool fits(const PoolState& pool, const Job& job, const ResizePlan& plan) {
    std::map<std::string, int> change;
    for (const MemberId leaver : plan.leavers) --change[job.state().processes.at(leaver).node];
    auto limits = job.descent() ? job.descent()->limits : std::vector<std::map<std::string, int>>();
    return std::ranges::all_of(plan.newcomers, [&](const Seat& seat) {
        const auto group = static_cast<size_t>(seat.group);
        if (group < limits.size() && limits[group].contains(seat.node) && --limits[group][seat.node] < 0) return false;
        return pool.nodes.at(seat.node).used + ++change[seat.node] <= pool.nodes.at(seat.node).slots;
    });
}

}  // namespace ductile::core
