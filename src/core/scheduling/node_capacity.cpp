#include "core/scheduling/node_capacity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "core/scheduling/gpu_tally.hpp"
#include "core/scheduling/mapping.hpp"
#include "core/state/naming.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {
namespace {

/// What other jobs leave of the nodes.
struct Neighbours {
    std::map<std::string, int64_t> memory;  ///< That they have asked for, by node.
    std::set<std::string, std::less<>> barred_hosts;
    std::map<std::string, int> freed;  ///< Slots that are in use, and are to count as free.
};

/// A job shares an exclusive node with what it has spawned.
JobId family_of(const PoolState& pool, JobId id) {
    while (pool.jobs.contains(pool.jobs.at(id).parent)) id = pool.jobs.at(id).parent;
    return id;
}

Neighbours neighbours_of(const JobView& job, const Headcount& gone) {
    const Shape& shape = job.spec.shape;
    Neighbours found;
    for (const JobId id : job.rivals) {
        const JobState& other = job.pool.jobs.at(id);
        const bool excludes = shape.exclusive || other.shape.exclusive;
        const bool competes = memory_for(shape, 1) > 0 && memory_for(other.shape, 1) > 0;
        if (id == job.id || other.processes.empty() || (!excludes && !competes)) continue;
        std::map<std::string, int> counts;
        for (const auto& [member, process] : other.processes) counts[process.node] += process.holds_slot ? 1 : 0;
        if (gone.contains(id)) {
            for (const auto& [node, count] : gone.at(id)) counts[node] -= count;
        }
        const bool is_kin = family_of(job.pool, id) == family_of(job.pool, job.id);
        for (const auto& [node, count] : counts) {
            if (count <= 0) continue;
            found.memory[node] = std::min(found.memory[node] + memory_for(other.shape, count), INT64_MAX / 2);
            if (excludes && !is_kin) found.barred_hosts.emplace(host_of(node));
        }
    }
    return found;
}

/// A node that has not told its memory is taken to have enough.
int processes_within(const Shape& shape, const NodeState& node, int64_t promised) {
    const int64_t left = node.memory - promised;
    if (node.memory == 0 || memory_for(shape, 1) == 0) return SizeSet::max_size;
    if (left < memory_for(shape, 1)) return 0;
    if (shape.memory_per_process == 0) return SizeSet::max_size;
    return static_cast<int>(std::min<int64_t>(left / shape.memory_per_process, SizeSet::max_size));
}

using NodeList = std::vector<const decltype(PoolState::nodes)::value_type*>;

NodeList all_nodes(const PoolState& pool) {
    NodeList nodes;
    for (const auto& entry : pool.nodes) nodes.push_back(&entry);
    return nodes;
}

NodeCapacities capacities_beside(const JobView& job, const NodeList& nodes, std::span<const Seat> seats,
                                 Neighbours& neighbours, const GpuTally& gpus) {
    const Shape& shape = job.spec.shape;
    std::unordered_map<NodeId, NodeCapacity> own;
    for (const auto* entry : nodes) own[entry->second.order].node = entry->first;
    for (const std::span<const Seat> stretch : stretches_of(seats)) {
        const auto found = own.find(stretch.front().node_id);
        if (found == own.end()) continue;
        NodeCapacity& capacity = found->second;
        capacity.seated += static_cast<int>(stretch.size());
        for (const Seat& seat : stretch) capacity.held += job.state.is_dismissed(seat.identity()) ? 0 : 1;
        capacity.has_first = capacity.has_first || stretch.data() == seats.data();
        capacity.is_pinned = capacity.has_first && job.spec.activation == Activation::single;
    }

    NodeCapacities capacities;
    for (const auto* entry : nodes) {
        const auto& [name, node] = *entry;
        NodeCapacity& capacity = own.at(node.order);
        if (node.draining) {
            // Nothing fits a job that has to leave a node and cannot.
            if (capacity.is_pinned) capacities.push_back({.node = name, .is_pinned = true});
            continue;
        }
        const bool is_open =
            is_candidate(shape.candidate_hosts, name) && !neighbours.barred_hosts.contains(host_of(name));
        const int limit = std::min({processes_within(shape, node, neighbours.memory[name]),
                                    capacity.seated + gpus.places_on(name), most_mapped(job.spec.placement, node)});
        capacity.limit = std::max(is_open ? limit : 0, capacity.seated);
        const int free = std::max(node.slots - node.used + neighbours.freed[name], 0);
        capacity.most = std::min({capacity.seated + free / job.geometry.threads, capacity.limit,
                                  std::max(most_bound(job.spec.placement, node), capacity.seated)});
        capacities.push_back(std::move(capacity));
    }
    return capacities;
}

}  // namespace

Headcount departures(const Context& context, const Jobs& jobs) {
    Headcount gone;
    for (const JobId id : context.started_jobs()) {
        const Job& job = jobs.at(id);
        const JobState& state = context.job(id);
        const bool is_closing = is_in<Closing>(job);
        if (!is_closing && !state.resize && state.processes.size() <= state.seats.size()) continue;
        const MemberSet staying = is_closing ? MemberSet() : members_of(state.future_seats());
        auto process = state.processes.begin();
        const auto count_below = [&](MemberId end) {
            for (; process != state.processes.end() && process->first < end; ++process) {
                if (process->second.holds_slot) ++gone[id][process->second.node];
            }
        };
        for (const MemberSet::Run& run : staying.runs()) {
            count_below(run.first);
            process = state.processes.lower_bound(run.end());
        }
        count_below(INT32_MAX);
    }
    return gone;
}

NodeCapacities capacities_for(const JobView& job, const Seats& seats, const Headcount& gone) {
    Neighbours neighbours = neighbours_of(job, gone);
    for (const auto& [id, counts] : gone) {
        for (const auto& [node, count] : counts) neighbours.freed[node] += count * job.pool.jobs.at(id).threads();
    }
    return capacities_beside(job, all_nodes(job.pool), seats, neighbours, GpuTally(job, seats).with_others(gone));
}

NodeCapacities capacities_among(const JobView& job, const NodeNames& nodes) {
    if (nodes.empty()) return {};
    NodeList list;
    std::span<const Seat> seats;
    for (const std::string& name : nodes) {
        list.push_back(&*job.pool.nodes.find(name));
        if (job.state.nodes.contains(list.back()->second.order)) seats = job.state.seats;
    }
    Neighbours neighbours = neighbours_of(job, {});
    return capacities_beside(job, list, seats, neighbours, GpuTally(job, job.state.seats).with_others());
}

NodeCapacities capacities_when_alone(const JobView& job) {
    Neighbours none;
    for (const auto& [name, node] : job.pool.nodes) none.freed[name] = node.used;
    for (const std::span<const Seat> stretch : stretches_of(job.state.seats))
        none.freed[stretch.front().node] -= job.geometry.threads * static_cast<int>(stretch.size());
    return capacities_beside(job, all_nodes(job.pool), job.state.seats, none, GpuTally(job, job.state.seats));
}

bool is_particular(const JobView& job) {
    const Shape& shape = job.spec.shape;
    return has_tied_sizes(job) || job.geometry.threads > 1 || memory_for(shape, 1) > 0 || shape.exclusive ||
           !shape.candidate_hosts.empty() || job.spec.activation == Activation::single || shape.gpus_per_process > 0 ||
           job.spec.placement.per_unit > 0 || job.spec.placement.cpus_per_rank > 1;
}

bool has_tied_sizes(const JobView& job) {
    return limits_nodes(job.geometry) || (!job.spec.shape.cpus.empty() && job.spec.groups.size() > 1);
}

bool has_exclusive_rival(const JobView& job) {
    return std::ranges::any_of(job.rivals, [&job](JobId id) { return job.pool.jobs.at(id).shape.exclusive; });
}

int64_t memory_for(const Shape& shape, int processes) {
    const int64_t each = std::min(shape.memory_per_process, INT64_MAX / 4 / std::max(processes, 1));
    return std::max(shape.memory_per_node, each * processes);
}

bool is_candidate(const std::vector<std::string>& candidates, const std::string& node) {
    const auto names_it = [&node](const std::string& name) { return is_same_host(name, host_of(node)); };
    return candidates.empty() || std::ranges::any_of(candidates, names_it);
}

std::string describe_misfit(const JobView& job) {
    const Shape& shape = job.spec.shape;
    const Neighbours neighbours = neighbours_of(job, {});
    const Placement& placement = job.spec.placement;
    GpuTally gpus(job, job.state.seats);
    gpus.with_others();
    std::vector<std::string> faults;
    for (const NodeCapacity& capacity : capacities_for(job, job.state.seats)) {
        const NodeState& node = job.pool.nodes.at(capacity.node);
        if (capacity.is_pinned && node.draining)
            return fmt::format("its one process cannot move off {}", capacity.node);
        const int places = job.spec.oversubscribe ? SizeSet::max_size : node.slots / job.geometry.threads;
        const auto has = [&](int count, std::string_view part) {
            return fmt::format("{} has {}", capacity.node, counted(count, part));
        };
        if (!is_candidate(shape.candidate_hosts, capacity.node)) {
            faults.push_back(capacity.node + " is no candidate");
        } else if (neighbours.barred_hosts.contains(host_of(capacity.node))) {
            faults.push_back(capacity.node + " has another job");
        } else if (capacity.limit < places && capacity.limit == capacity.seated + gpus.places_on(capacity.node)) {
            const int held = gpus.held_by_others(capacity.node);
            faults.push_back(has(node.gpus, "GPU") + (held > 0 ? fmt::format(", of which others have {}", held) : ""));
        } else if (capacity.limit < places && capacity.limit == most_mapped(placement, node)) {
            if (placement.map_by == Unit::node) continue;
            faults.push_back(has(node.hardware.count(placement.map_by), name_of(placement.map_by)));
        } else if (most_bound(placement, node) < node.slots / job.geometry.threads) {
            faults.push_back(has(node.hardware.count(placement.cpu_unit()), name_of(placement.cpu_unit())));
        } else if (capacity.limit < node.slots / job.geometry.threads) {
            const int64_t promised =
                neighbours.memory.contains(capacity.node) ? neighbours.memory.at(capacity.node) : 0;
            faults.push_back(fmt::format("{} has {}{}", capacity.node, format_bytes(node.memory),
                                         promised > 0 ? ", of which others have " + format_bytes(promised) : ""));
        }
    }
    std::vector<std::string> parts{describe_shape(shape, job.spec.tile), describe_limits(placement)};
    std::erase(parts, "");
    const std::string asked = join(parts, ", ");
    if (asked.empty()) return "";
    return fmt::format("it takes {}{}", asked, faults.empty() ? "" : " (" + name_some(faults) + ")");
}

}  // namespace ductile::core
