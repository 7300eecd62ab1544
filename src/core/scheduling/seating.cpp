#include "core/scheduling/placement.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

namespace ductile::core {

bool all_stay(const PoolState& pool, const JobState& job) { return job.dismissed.empty() && !is_draining(pool, job); }

bool stays(const PoolState& pool, const JobState& job, const Seat& seat) {
    return pool.staying.contains(seat.node_id) && !job.is_dismissed(seat.identity());
}

std::vector<int> staying_sizes(const PoolState& pool, const JobState& job) {
    if (all_stay(pool, job)) return job.group_sizes();
    std::vector<int> sizes(job.groups.size());
    for (const Seat& seat : job.seats) sizes[static_cast<size_t>(seat.group)] += stays(pool, job, seat) ? 1 : 0;
    return sizes;
}

Seats choose_leavers(const PoolState& pool, const JobState& job, int group, int size) {
    if (job.seats.empty()) return {};
    struct OnNode {
        int staying = 0;
        int chosen = 0;
    };
    const NodeId lowest = *job.nodes.begin();
    std::vector<OnNode> by_id(static_cast<size_t>(job.nodes.runs().back().end() - lowest));
    const auto node_of = [&](const Seat& seat) { return &by_id[static_cast<size_t>(seat.node_id - lowest)]; };
    const bool may_all_stay = all_stay(pool, job);
    const auto may_stay = [&](const Seat& seat) { return may_all_stay || stays(pool, job, seat); };

    Seats leavers;
    std::vector<OnNode*> nodes;  // From the highest ranks down.
    int surplus = -size;
    const auto members = seats_of_group(job.seats, group);
    for (auto seat = members.rbegin(); seat != members.rend(); ++seat) {
        if (!may_stay(*seat)) {
            leavers.push_back(*seat);
            continue;
        }
        if (node_of(*seat)->staying++ == 0) nodes.push_back(node_of(*seat));
        ++surplus;
    }
    int unnamed = surplus;
    const auto choose = [&surplus](OnNode& node) {
        const int count = std::clamp(surplus, 0, node.staying - node.chosen);
        node.chosen += count;
        surplus -= count;
    };
    OnNode* const first = node_of(job.seats.front());
    std::erase(nodes, first);
    for (OnNode* node : nodes) {
        if (node->staying <= surplus) choose(*node);
    }
    for (OnNode* node : nodes) choose(*node);
    choose(*first);
    for (auto seat = members.rbegin(); seat != members.rend() && unnamed > 0; ++seat) {
        if (!may_stay(*seat) || node_of(*seat)->chosen-- <= 0) continue;
        leavers.push_back(*seat);
        --unnamed;
    }
    return leavers;
}

ResizePlan reseat(const JobState& job, const NodeCapacities& capacities, const std::vector<int>& counts,
                  const std::vector<int>& sizes, int tile) {
    // What each node and each group has too many; negative for too few.
    std::map<std::string, int> of_node;
    std::vector<int> of_group;
    for (size_t i = 0; i < capacities.size(); ++i) of_node[capacities[i].node] = -counts[i];
    of_group.reserve(sizes.size());
    for (const int size : sizes) of_group.push_back(-size);

    ResizePlan plan;
    std::map<std::pair<std::string, int>, std::vector<MemberId>> staying;
    for (const Seat& seat : job.seats) {
        if (job.is_dismissed(seat.identity())) {
            plan.leavers.push_back(seat.member);
            continue;
        }
        staying[{seat.node, seat.group}].push_back(seat.member);
        ++of_node[seat.node];
        ++of_group[static_cast<size_t>(seat.group)];
    }
    // Whoever is too many on both counts goes first, since nobody has to come in its place.
    for (const auto& [by_node, by_group] : {std::pair{true, true}, {true, false}, {false, true}}) {
        for (auto seat = job.seats.rbegin(); seat != job.seats.rend(); ++seat) {
            int& on_node = of_node[seat->node];
            int& in_group = of_group[static_cast<size_t>(seat->group)];
            std::vector<MemberId>& members = staying[{seat->node, seat->group}];
            if ((by_node && on_node <= 0) || (by_group && in_group <= 0)) continue;
            for (int i = 0; i < tile && !members.empty(); ++i, --on_node, --in_group) {
                plan.leavers.push_back(members.back());
                members.pop_back();
            }
        }
    }
    std::ranges::sort(plan.leavers);

    for (int group = 0; int& in_group : of_group) {
        for (const NodeCapacity& capacity : capacities) {
            for (int& on_node = of_node[capacity.node]; on_node < 0 && in_group < 0; ++on_node, ++in_group) {
                plan.newcomers.push_back({.group = group, .node = capacity.node});
            }
        }
        ++group;
    }
    return plan;
}

}  // namespace ductile::core
