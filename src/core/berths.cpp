#include "core/berths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/memory.hpp"
#include "core/naming.hpp"
#include "model/resource_map.hpp"
#include "model/shape_text.hpp"

namespace ductile::core {
namespace {

/// What other jobs leave of a node, beside slots.
struct Neighbours {
    std::map<std::string, int64_t> memory;  ///< That they have asked for, by node.
    std::set<std::string, std::less<>> barred_hosts;
};

/// A job shares an exclusive node with what it has spawned.
JobId family_of(const PoolState& pool, JobId id) {
    while (pool.jobs.contains(pool.jobs.at(id).parent)) id = pool.jobs.at(id).parent;
    return id;
}

Neighbours neighbours_of(const PoolState& pool, const Job& job, const Headcount& gone) {
    const Shape& shape = job.spec().shape;
    Neighbours found;
    for (const auto& [id, other] : pool.jobs) {
        const bool excludes = shape.exclusive || other.shape.exclusive;
        const bool competes = memory_for(shape, 1) > 0 && memory_for(other.shape, 1) > 0;
        if (id == job.id() || other.processes.empty() || (!excludes && !competes)) continue;
        std::map<std::string, int> counts;
        for (const auto& [member, process] : other.processes) counts[process.node] += process.holds_slot ? 1 : 0;
        if (gone.contains(id)) {
            for (const auto& [node, count] : gone.at(id)) counts[node] -= count;
        }
        const bool is_kin = family_of(pool, id) == family_of(pool, job.id());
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

}  // namespace

Headcount departures(const Jobs& jobs) {
    Headcount gone;
    for (const auto& [id, job] : jobs) {
        const JobState& state = job.state();
        std::set<MemberId> staying;
        for (const Seat& seat : state.resize ? state.resize->after : state.seats) staying.insert(seat.member);
        for (const auto& [member, process] : state.processes) {
            if (process.holds_slot && (job.is_closing() || !staying.contains(member))) ++gone[id][process.node];
        }
    }
    return gone;
}

Headcount all_others(const PoolState& pool, const Job& job) {
    Headcount others;
    for (const auto& [id, state] : pool.jobs) {
        for (const auto& [member, process] : state.processes) others[id][process.node] += process.holds_slot ? 1 : 0;
    }
    for (const Seat& seat : job.state().seats) --others[job.id()][seat.node];
    return others;
}

Berths berths_for(const PoolState& pool, const Job& job, const Seats& seats, const Headcount& gone) {
    const Shape& shape = job.spec().shape;
    Neighbours neighbours = neighbours_of(pool, job, gone);
    std::map<std::string, int> freed;
    for (const auto& [id, counts] : gone) {
        for (const auto& [node, count] : counts) freed[node] += count * pool.jobs.at(id).threads();
    }
    std::map<std::string, Berth> own;
    for (const Seat& seat : seats) {
        Berth& berth = own[seat.node];
        ++berth.seated;
        berth.held += job.state().is_dismissed(seat.identity()) ? 0 : 1;
        berth.has_first = berth.has_first || &seat == &seats.front();
        berth.is_pinned = berth.has_first && job.spec().activation == Activation::single;
    }

    Berths berths;
    for (const auto& [name, node] : pool.nodes) {
        Berth berth = own.contains(name) ? own.at(name) : Berth();
        berth.node = name;
        if (node.draining) {
            // Nothing fits a job that has to leave a node and cannot.
            if (berth.is_pinned) berths.push_back({.node = name, .is_pinned = true});
            continue;
        }
        const bool is_open =
            is_candidate(shape.candidate_hosts, name) && !neighbours.barred_hosts.contains(host_of(name));
        berth.limit = std::max(is_open ? processes_within(shape, node, neighbours.memory[name]) : 0, berth.seated);
        const int free = std::max(node.slots - node.used + freed[name], 0);
        berth.most = std::min(berth.seated + free / job.geometry().threads, berth.limit);
        berths.push_back(std::move(berth));
    }
    return berths;
}

bool is_particular(const Job& job) {
    const Shape& shape = job.spec().shape;
    return has_tied_sizes(job) || job.geometry().threads > 1 || memory_for(shape, 1) > 0 || shape.exclusive ||
           !shape.candidate_hosts.empty() || job.spec().activation == Activation::single;
}

bool has_tied_sizes(const Job& job) {
    return limits_nodes(job.geometry()) || (!job.spec().shape.cpus.empty() && job.spec().groups.size() > 1);
}

bool has_exclusive_job(const PoolState& pool) {
    return std::ranges::any_of(
        pool.jobs, [](const auto& job) { return job.second.shape.exclusive && !job.second.processes.empty(); });
}

int64_t memory_for(const Shape& shape, int processes) {
    const int64_t each = std::min(shape.memory_per_process, INT64_MAX / 4 / std::max(processes, 1));
    return std::max(shape.memory_per_node, each * processes);
}

bool is_candidate(const std::vector<std::string>& candidates, const std::string& node) {
    const auto names_it = [&node](const std::string& name) { return is_same_host(name, host_of(node)); };
    return candidates.empty() || std::ranges::any_of(candidates, names_it);
}

std::string describe_misfit(const PoolState& pool, const Job& job) {
    const Shape& shape = job.spec().shape;
    const Neighbours neighbours = neighbours_of(pool, job, {});
    std::vector<std::string> faults;
    for (const Berth& berth : berths_for(pool, job, job.state().seats)) {
        const NodeState& node = pool.nodes.at(berth.node);
        if (berth.is_pinned && node.draining) return fmt::format("its one process cannot move off {}", berth.node);
        if (!is_candidate(shape.candidate_hosts, berth.node)) {
            faults.push_back(berth.node + " is no candidate");
        } else if (neighbours.barred_hosts.contains(host_of(berth.node))) {
            faults.push_back(berth.node + " has another job");
        } else if (berth.limit < node.slots / job.geometry().threads) {
            const int64_t promised = neighbours.memory.contains(berth.node) ? neighbours.memory.at(berth.node) : 0;
            faults.push_back(fmt::format("{} has {}{}", berth.node, format_bytes(node.memory),
                                         promised > 0 ? ", of which others have " + format_bytes(promised) : ""));
        }
    }
    const std::string asked = describe_shape(shape, job.spec().tile);
    if (asked.empty()) return "";
    return fmt::format("it takes {}{}", asked, faults.empty() ? "" : " (" + name_some(faults) + ")");
}

}  // namespace ductile::core
