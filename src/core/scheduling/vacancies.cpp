#include "core/scheduling/vacancies.hpp"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace ductile::core {

Vacancies::Vacancies(const JobView& job, const NodeCapacities& capacities, const Seats& leavers)
    : job_(job), listed_(job) {
    std::map<std::string, int> vacated;
    for (const std::span<const Seat> stretch : stretches_of(leavers))
        vacated[stretch.front().node] += static_cast<int>(stretch.size());
    for (const NodeCapacity& capacity : capacities) {
        const NodeState& node = job.pool.nodes.at(capacity.node);
        const int gone = vacated[capacity.node];
        vacancies_.push_back({capacity.node, node.slots, node.used - gone * job.geometry.threads,
                              capacity.seated - gone, capacity.limit - capacity.seated + gone});
    }
    for (Vacancy& vacancy : vacancies_) all_.push_back(by_name_[vacancy.node] = &vacancy);
}

bool Vacancies::has_slots(const Vacancy& vacancy) const {
    const int tile = job_.geometry.tile;
    return vacancy.used + tile * job_.geometry.threads <= vacancy.slots && vacancy.allowance >= tile;
}

void Vacancies::take(Vacancy& vacancy, int& count) {
    const int tile = job_.geometry.tile;
    vacancy.used += tile * job_.geometry.threads;
    vacancy.own += tile;
    vacancy.allowance -= tile;
    vacancy.taken += tile;
    count -= tile;
}

/// Goes as far as the list can be followed. False if it had to be.
bool Vacancies::follow_list(int group, int rank, int& count, Seats& newcomers) {
    const std::vector<std::string>& confinement = job_.spec.groups[static_cast<size_t>(group)].nodes;
    for (; count > 0 && !listed_.empty(); ++rank) {
        const auto found = by_name_.find(listed_.node_of(rank));
        if (found == by_name_.end() || found->second->allowance < 1) return !listed_.is_binding();
        Vacancy& vacancy = *found->second;
        const bool is_open = has_slots(vacancy) && !job_.avoided.contains(vacancy.node) &&
                             (confinement.empty() || std::ranges::count(confinement, vacancy.node) > 0);
        if (!is_open && !listed_.is_binding()) break;
        take(vacancy, count);
        vacancy.taken = 0;
        newcomers.push_back({.group = group, .node = vacancy.node});
    }
    return true;
}

/// Takes free slots: first those where ranks have all the CPUs that they wish for, and round the nodes if so mapped.
void Vacancies::go_round(const Choice& choice, int group, int& count) {
    const GroupSpec& spec = job_.spec.groups[static_cast<size_t>(group)];
    if (!goes_round_nodes(job_.spec.placement) && wished_cpus(job_.spec, spec) <= job_.geometry.threads) return;
    using Entry = std::tuple<bool, int, int, size_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> next;
    const auto enter = [&](size_t index) {
        const Vacancy& vacancy = *choice[index];
        if (!has_slots(vacancy)) return;
        const NodeState& node = job_.pool.nodes.at(vacancy.node);
        const int excess = std::max(vacancy.own + job_.geometry.tile - most_at_ease(job_.spec, spec, node), 0);
        next.emplace(job_.avoided.contains(vacancy.node), excess,
                     vacancy.own / ranks_per_round(job_.spec.placement, node), index);
    };
    for (size_t index = 0; index < choice.size(); ++index) enter(index);
    while (count > 0 && !next.empty()) {
        const size_t index = std::get<size_t>(next.top());
        next.pop();
        take(*choice[index], count);
        enter(index);
    }
}

/// The least loaded comes first, and among equals the earliest.
void Vacancies::oversubscribe(const Choice& choice, int& count) {
    const auto comes_later = [&choice](size_t a, size_t b) {
        return std::pair(int64_t{choice[a]->used} * choice[b]->slots, a) >
               std::pair(int64_t{choice[b]->used} * choice[a]->slots, b);
    };
    std::priority_queue<size_t, std::vector<size_t>, decltype(comes_later)> next(comes_later);
    for (size_t i = 0; i < choice.size() && count > 0; ++i) {
        if (choice[i]->allowance >= job_.geometry.tile) next.push(i);
    }
    while (count > 0 && !next.empty()) {
        const size_t i = next.top();
        next.pop();
        take(*choice[i], count);
        if (choice[i]->allowance >= job_.geometry.tile) next.push(i);
    }
}

void Vacancies::place_on(const Choice& choice, size_t& first_open, int group, int& count, Seats& newcomers) {
    const size_t first = first_open;
    int unseated = count;
    go_round(choice, group, count);
    while (count > 0 && first_open < choice.size()) {
        if (has_slots(*choice[first_open])) {
            take(*choice[first_open], count);
        } else {
            ++first_open;
        }
    }
    const size_t first_taken = count > 0 ? 0 : first;
    oversubscribe(choice, count);
    unseated -= count;
    for (size_t i = first_taken; unseated > 0; ++i) {
        const int taken = std::exchange(choice[i]->taken, 0);
        newcomers.insert(newcomers.end(), static_cast<size_t>(taken), {.group = group, .node = choice[i]->node});
        unseated -= taken;
    }
}

bool Vacancies::place(int group, int rank, int count, Seats& newcomers) {
    if (!follow_list(group, rank, count, newcomers)) return false;
    // A confined group uses only its own nodes, and in their order, unless the pool has none of them.
    const auto index = static_cast<size_t>(group);
    Choice chosen;
    for (const std::string& node : job_.spec.groups[index].nodes) {
        const auto found = by_name_.find(node);
        if (found == by_name_.end()) continue;
        Vacancy& vacancy = *chosen.emplace_back(found->second);
        if (index < job_.limits.size() && job_.limits[index].contains(node)) {
            const int64_t slots = int64_t{job_.limits[index].at(node)} * job_.geometry.threads;
            vacancy.slots = static_cast<int>(std::min<int64_t>(vacancy.slots, vacancy.used + slots));
        }
    }
    size_t first_chosen = 0;
    place_on(chosen.empty() ? all_ : chosen, chosen.empty() ? first_open_ : first_chosen, group, count, newcomers);
    for (Vacancy* vacancy : chosen) vacancy->slots = job_.pool.nodes.at(vacancy->node).slots;
    return count <= 0;
}

}  // namespace ductile::core
