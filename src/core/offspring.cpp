#include "core/offspring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/naming.hpp"

namespace ductile::core {
namespace {

/// In a private pool, slots come free only as earlier children exit.
constexpr Duration exit_patience = std::chrono::seconds(10);

/// The pool's name for a host that a spawn has named. Throws Error.
std::string node_for(const Host& host, const Caller& caller, const SpawnRequested& request, const PoolState& pool) {
    if (pool.nodes.contains(host.name)) return host.name;
    if (std::ranges::find(request.own_names, host.name) != request.own_names.end()) return caller.node;
    throw Error(
        fmt::format("host {} is not in the pool, where {}; add it with the info key add-host, or with "
                    "`ductile node add`",
                    host.name, describe_slots(pool)));
}

}  // namespace

void Offspring::serve(const Caller& caller, const SpawnRequested& request) {
    Spawn& spawn = spawns_.emplace_back(Spawn{caller, request, std::make_shared<std::optional<std::string>>()});
    std::vector<Host> absent = request.new_hosts;
    std::erase_if(absent, [&](const Host& host) {
        return context_.state().nodes.contains(host.name) ||
               std::ranges::find(request.own_names, host.name) != request.own_names.end();
    });
    if (absent.empty()) {
        spawn.host_failures->emplace();
    } else {
        nodes_.add(absent, [result = spawn.host_failures](const std::string& failures) { *result = failures; });
    }
}

Job& Offspring::add_job(Job& parent, std::vector<GroupSpec> groups, Descent descent) {
    descent.parent = parent.id();
    descent.root = parent.descent() ? parent.descent()->root : parent.id();
    Job& root = jobs_.at(descent.root);
    descent.snapshots_before =
        parent.descent() ? parent.descent()->snapshots_before : root.state().snapshots.last_number;
    const JobId id = ++last_job_;
    JobSpec spec = parent.spec();
    spec.name = fmt::format("{}.{}", root.spec().name, id);
    spec.groups = std::move(groups);
    spec.tile = 1;
    // What concerns the parent's size does not pass to a child, and the root's wall time ends them all.
    spec.shape = {.threads = spec.shape.threads,
                  .memory_per_process = spec.shape.memory_per_process,
                  .candidate_hosts = spec.shape.candidate_hosts,
                  .exclusive = spec.shape.exclusive};
    spec.growth = Growth::always;
    spec.mode = Mode::in_place;
    spec.snapshot_every.reset();
    spec.snapshot_dir.clear();
    spec.resume.reset();
    spec.queue_timeout = root.spec().queue_timeout;
    if (!descent.is_reservation && context_.settings().queue.scheduler.empty()) {
        spec.queue_timeout =
            std::min(spec.queue_timeout, context_.state().is_private ? exit_patience : spec.resize_timeout);
    }
    root.set_has_offspring(true);
    return jobs_.try_emplace(id, context_, id, std::move(spec), parent.client(), std::move(descent)).first->second;
}

void Offspring::check_room(const Job& parent, int slots, const std::vector<std::string>& nodes) const {
    const bool can_submit = nodes.empty() && !context_.settings().queue.scheduler.empty();
    if (can_submit || parent.spec().oversubscribe) return;
    const auto counts = [&nodes](const std::string& node) {
        return nodes.empty() || std::ranges::find(nodes, node) != nodes.end();
    };
    int room = 0;
    for (const auto& [name, node] : context_.state().nodes) {
        room += counts(name) && !node.draining ? node.slots / parent.geometry().threads : 0;
    }
    for (const Job* holder = &parent; holder != nullptr;) {
        for (const Seat& seat : holder->state().seats) room -= counts(seat.node) ? 1 : 0;
        const JobId above = holder->descent() ? holder->descent()->parent : 0;
        holder = connections_.are_connected(holder->id(), above) ? live_job(jobs_, above) : nullptr;
    }
    if (slots <= room) return;
    throw Error(fmt::format("it needs {}{}, and {}; add a node, or pass --oversubscribe to run",
                            counted(int64_t{slots} * parent.geometry().threads, "slot"),
                            nodes.empty() ? "" : " on " + name_some(nodes), describe_slots(context_.state())));
}

void Offspring::begin(Spawn& spawn, Job& parent) {
    const SpawnRequested& request = spawn.request;
    Descent descent{
        .uses_pmix = request.uses_pmix, .values = request.values, .submit_arguments = request.submit_arguments};
    std::vector<GroupSpec> groups;
    int total = 0;
    for (const auto& [asked, hosts] : request.programs) {
        if (asked.sizes.empty() || asked.command.empty()) throw Error("the request is garbled");
        GroupSpec& group = groups.emplace_back(asked);
        group.name = std::to_string(groups.size() - 1);
        std::map<std::string, int>& limits = descent.limits.emplace_back();
        int64_t allowed = 0;
        for (const Host& host : hosts) {
            const std::string node = node_for(host, spawn.caller, request, context_.state());
            if (std::ranges::find(group.nodes, node) == group.nodes.end()) group.nodes.push_back(node);
            if (host.slots > 0) limits[node] += host.slots;
            allowed += host.slots > 0 ? host.slots : SizeSet::max_size;
        }
        const int least = group.sizes.min();
        if (!hosts.empty() && allowed < least && !parent.spec().oversubscribe) {
            throw Error(
                fmt::format("it needs {}, and the hosts that it names have {}", counted(least, "slot"), allowed));
        }
        if (!hosts.empty()) check_room(parent, least, group.nodes);
        total = std::min(total + least, SizeSet::max_size + 1);
    }
    if (total < 1 || total > SizeSet::max_size)
        throw Error(fmt::format("a world has 1 to {} ranks", SizeSet::max_size));
    check_room(parent, total, {});
    Job& child = add_job(parent, std::move(groups), std::move(descent));
    spawn.child = child.id();
    draw_on_reservations(child);
}

/// Throws Error when they will not come. The spawn can be answered when it has no child left to wait for.
void Offspring::await_children(Spawn& spawn, const Job& child) {
    if (const auto failure = child.failure()) throw Error(failure->cause);
    if (child.is_waiting()) return;
    const auto& processes = child.state().processes;
    const bool is_up =
        spawn.request.uses_mpi
            ? child.members_in_mpi() == child.state().size()
            : std::ranges::all_of(processes, [](const auto& process) { return process.second.pid != 0; });
    if (is_up) {
        // With PMIx, the accept that follows is counted when it comes.
        if (spawn.request.uses_mpi) connections_.connect(spawn.caller.job, child.id(), spawn.request.uses_pmix ? 0 : 1);
        spawn.caller.grant(context_, first_world(child.id(), child.spec()), child.state().seats);
        born_.insert(std::exchange(spawn.child, 0));
        return;
    }
    if (child.is_closing()) throw Error("it exited without calling MPI_Init");
    const Duration patience = child.spec().resize_timeout;
    if (!spawn.deadline) spawn.deadline = context_.after(patience);
    if (!context_.due(*spawn.deadline)) return;
    throw Error(fmt::format("{} of its {} did not call MPI_Init within {} (--resize-timeout)",
                            child.state().size() - child.members_in_mpi(), counted(child.state().size(), "rank"),
                            format_duration(patience)));
}

bool Offspring::settle(Spawn& spawn) {
    Job* parent = live_job(jobs_, spawn.caller.job);
    try {
        if (parent == nullptr) throw Error("its parent has ended");
        if (!spawn.request.error.empty()) throw Error(spawn.request.error);
        if (spawn.child == 0) {
            const std::optional<std::string>& failures = *spawn.host_failures;
            if (!failures) return false;
            if (!failures->empty()) throw Error(*failures);
            begin(spawn, *parent);
        }
        await_children(spawn, jobs_.at(spawn.child));
        return spawn.child == 0;
    } catch (const Error& error) {
        if (Job* child = live_job(jobs_, spawn.child)) child->end(1, error.what(), SIGKILL);
        const auto& programs = spawn.request.programs;
        const bool is_named = !programs.empty() && !programs.front().group.command.empty();
        if (parent != nullptr) {
            parent->notify(fmt::format("{}: cannot spawn{}: {}", parent->spec().name,
                                       is_named ? " " + programs.front().group.command.front() : "", error.what()));
        }
        spawn.caller.refuse(context_);
        return true;
    }
}

bool Offspring::is_spawning(JobId parent) const {
    return std::ranges::any_of(spawns_, [parent](const Spawn& spawn) { return spawn.caller.job == parent; });
}

/// A job that goes back to a snapshot will spawn again what it has spawned since, and cannot keep its connections.
void Offspring::review_recoveries() {
    std::set<JobId> waiting_roots;
    for (auto& [id, child] : jobs_) {
        if (!child.descent() || child.state().phase == JobPhase::ended) continue;
        Job& root = jobs_.at(child.descent()->root);
        const bool is_connected = connections_.are_connected(id, root.id());
        const auto failure = child.failure();
        if (is_connected && failure && failure->status == 128 + SIGKILL && child.cancel_signal() == 0 &&
            root.can_recover()) {
            root.recover(failure->status,
                         fmt::format("it was connected to {}, which ended: {}", child.spec().name, failure->cause));
        }
        if (!root.is_interrupted() || !root.outage()->is_fault) continue;
        const auto mark = root.state().snapshots.restorable().mark;
        if (mark && mark->number > child.descent()->snapshots_before && !is_connected && !child.is_closing()) continue;
        connections_.forget(id);
        born_.erase(id);
        child.end(128 + SIGKILL, root.spec().name + " goes back to before it was spawned", SIGKILL);
        waiting_roots.insert(root.id());
    }
    for (auto& [id, job] : jobs_) job.set_entanglement(connections_.has_foreign_peer(id), waiting_roots.contains(id));
}

void Offspring::review_families() {
    std::set<JobId> roots;
    for (auto& [id, job] : jobs_) {
        if (!job.descent() || job.state().phase == JobPhase::ended) continue;
        const Job& root = jobs_.at(job.descent()->root);
        roots.insert(root.id());
        if (root.cancel_signal() != job.cancel_signal() && root.cancel_signal() != 0) {
            job.cancel(std::nullopt, root.cancel_signal());
        }
    }
    for (auto& [id, job] : jobs_) job.set_has_offspring(roots.contains(id));

    std::erase_if(born_, [this](JobId id) {
        const Job& child = jobs_.at(id);
        Job& root = jobs_.at(child.descent()->root);
        // A failure that has reached the root is told by `ductile run` when it exits.
        const auto failure = child.failure();
        if (failure && root.cancel_signal() == 0 && !(root.failure() && connections_.has_any(id))) {
            root.notify(fmt::format("{} ended with status {}: {}", child.spec().name, failure->status, failure->cause));
        }
        return child.is_closing();
    });
}

void Offspring::review() {
    const size_t unanswered = spawns_.size();
    spawns_.remove_if([this](Spawn& spawn) { return settle(spawn); });
    if (spawns_.size() != unanswered) context_.touch();
    for (auto entry = reservations_.begin(); entry != reservations_.end();) {
        entry = settle(jobs_.at(entry->first), entry->second) ? reservations_.erase(entry) : std::next(entry);
    }
    review_recoveries();
    connections_.review();
    review_families();
}

}  // namespace ductile::core
