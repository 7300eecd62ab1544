#include "core/scheduling/seating.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

namespace ductile::core {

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
