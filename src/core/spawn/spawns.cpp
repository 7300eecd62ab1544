#include "core/spawn/spawns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/job/ending.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// The pool's name for a host that a spawn has named. Throws Error.
std::string node_for(const Host& host, const Caller& caller, const SpawnRequested& request, const PoolState& pool) {
    if (pool.nodes.contains(host.name)) return host.name;
    if (std::ranges::find(request.own_names, host.name) != request.own_names.end()) return caller.node;
    throw Error(fmt::format(
        "host {} is not in the pool, where {}; add it with the info key add-host, or with `ductile node add`",
        host.name, describe_slots(pool)));
}

}  // namespace

void Spawns::serve(const Caller& caller, const SpawnRequested& request) {
    std::vector<Host> absent = request.new_hosts;
    std::erase_if(absent, [&](const Host& host) {
        return context_.pool().nodes.contains(host.name) ||
               std::ranges::find(request.own_names, host.name) != request.own_names.end();
    });
    spawns_.push_back({caller, request, absent.empty() ? std::nullopt : std::optional(nodes_.add(absent))});
}

JobId Spawns::begin(const Spawn& spawn, Job& parent) {
    const SpawnRequested& request = spawn.request;
    SpawnOrigin origin{
        families_.lineage_below(parent), {request.uses_pmix, request.values}, {}, request.submit_arguments};
    std::vector<GroupSpec> groups;
    int total = 0;
    for (const auto& [asked, hosts] : request.programs) {
        if (asked.sizes.empty() || asked.command.empty()) throw Error("the request is garbled");
        GroupSpec& group = groups.emplace_back(asked);
        group.name = std::to_string(groups.size() - 1);
        std::map<std::string, int>& limits = origin.limits.emplace_back();
        int64_t allowed = 0;
        for (const Host& host : hosts) {
            const std::string node = node_for(host, spawn.caller, request, context_.pool());
            if (std::ranges::find(group.nodes, node) == group.nodes.end()) group.nodes.push_back(node);
            if (host.slots > 0) limits[node] += host.slots;
            allowed += host.slots > 0 ? host.slots : SizeSet::max_size;
        }
        const int least = group.sizes.min();
        if (!hosts.empty() && allowed < least && !parent.spec.oversubscribe) {
            throw Error(
                fmt::format("it needs {}, and the hosts that it names have {}", counted(least, "slot"), allowed));
        }
        if (!hosts.empty()) families_.check_room(parent, least, group.nodes);
        total = std::min(total + least, SizeSet::max_size + 1);
    }
    if (total < 1 || total > SizeSet::max_size)
        throw Error(fmt::format("a world has 1 to {} ranks", SizeSet::max_size));
    families_.check_room(parent, total, {});
    Job& child = families_.add_child(parent, std::move(groups), std::move(origin));
    reservations_.start_from_reserved(child);
    return child.id;
}

// Throws Error when they will not come.
bool Spawns::await_children(Spawn& spawn, Job& child) {
    if (const auto failure = failure_of(child)) throw Error(failure->cause);
    if (is_in<Waiting>(child)) return false;
    const JobState& state = context_.job(child.id);
    const int missing = state.size() - child.launch.members_in_mpi;
    const auto has_started = [](const auto& process) { return process.second.pid != 0; };
    if (spawn.request.uses_mpi ? missing == 0 : std::ranges::all_of(state.processes, has_started)) {
        // With PMIx, the accept that follows is counted when it comes.
        if (spawn.request.uses_mpi) connections_.connect(spawn.caller.job, child.id, spawn.request.uses_pmix ? 0 : 1);
        spawn.caller.grant(context_, first_world(child.id, child.spec), state.seats);
        std::get<SpawnOrigin>(child.origin).is_answered = true;
        return true;
    }
    if (is_in<Closing>(child)) throw Error("it exited without calling MPI_Init");
    const Duration patience = child.spec.resize_timeout;
    if (!spawn.deadline) spawn.deadline = context_.after(patience);
    if (!context_.due(*spawn.deadline)) return false;
    throw Error(fmt::format("{} of its {} did not call MPI_Init within {} (--resize-timeout)", missing,
                            counted(state.size(), "rank"), format_duration(patience)));
}

bool Spawns::settle(Spawn& spawn) {
    Job* parent = live_job(jobs_, spawn.caller.job);
    spawn.is_orphaned = spawn.is_orphaned || parent == nullptr;
    const auto host_failures = spawn.new_hosts ? nodes_.take_outcome(*spawn.new_hosts) : "";
    if (!host_failures) return false;
    spawn.new_hosts.reset();
    if (spawn.is_orphaned) parent = nullptr;
    try {
        if (parent == nullptr) throw Error("its parent has ended");
        if (!spawn.request.error.empty()) throw Error(spawn.request.error);
        if (!host_failures->empty()) throw Error(*host_failures);
        if (!spawn.child) spawn.child = begin(spawn, *parent);
        return await_children(spawn, jobs_.at(*spawn.child));
    } catch (const Error& error) {
        if (Job* child = spawn.child ? live_job(jobs_, *spawn.child) : nullptr)
            end_job(context_, *child, 1, error.what(), SIGKILL);
        const auto& programs = spawn.request.programs;
        const bool is_named = !programs.empty() && !programs.front().group.command.empty();
        if (parent != nullptr) {
            notify(context_, *parent,
                   fmt::format("{}: cannot spawn{}: {}", parent->spec.name,
                               is_named ? " " + programs.front().group.command.front() : "", error.what()));
        }
        spawn.caller.refuse(context_);
        return true;
    }
}

bool Spawns::is_spawning(JobId parent) const {
    return std::ranges::any_of(
        spawns_, [parent](const Spawn& spawn) { return spawn.caller.job == parent && !spawn.is_orphaned; });
}

void Spawns::review() {
    if (spawns_.remove_if([this](Spawn& spawn) { return settle(spawn); }) > 0) context_.touch();
}

}  // namespace ductile::core
