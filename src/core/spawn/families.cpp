#include "core/spawn/families.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/job/ending.hpp"
#include "core/job/recovery.hpp"
#include "core/job/start.hpp"
#include "core/spawn/caller.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// In a private pool, slots come free only as earlier children exit.
constexpr Duration exit_patience = std::chrono::seconds(10);

}  // namespace

Lineage Families::lineage_below(const Job& parent) const {
    if (const Lineage* above = lineage_of(parent)) return {parent.id, above->root, above->snapshots_before};
    return {parent.id, parent.id, context_.job(parent.id).snapshots.last_number};
}

Job& Families::add_child(const Job& parent, std::vector<GroupSpec> groups, Origin origin) {
    Job& root = jobs_.at(lineage_below(parent).root);
    const JobId id = ++last_job_;
    JobSpec spec = parent.spec;
    spec.name = spec.given_name = fmt::format("{}.{}", root.spec.name, id);
    spec.groups = std::move(groups);
    spec.tile = 1;
    // What concerns the parent's size does not pass to a child, and the root's wall time ends them all.
    spec.shape = {.threads = spec.shape.threads,
                  .memory_per_process = spec.shape.memory_per_process,
                  .candidate_hosts = spec.shape.candidate_hosts,
                  .exclusive = spec.shape.exclusive,
                  .gpus_per_process = spec.shape.gpus_per_process,
                  .processes_per_gpu = spec.shape.processes_per_gpu};
    // Nor does what is meant for its own ranks: the children take the slots that those have left.
    Placement& placement = spec.placement;
    if (std::exchange(placement.per_unit, 0) > 0 && placement.map_by == Unit::node) placement.map_by = Unit::slot;
    placement.nodes.clear();
    placement.turns.reset();
    placement.cpus_by_rank.clear();
    placement.cpus_by_local_rank.clear();
    spec.growth = Growth::always;
    spec.mode = Mode::in_place;
    spec.snapshot_every.reset();
    spec.snapshot_dir.clear();
    spec.resume.reset();
    spec.hang_timeout.reset();
    spec.stop = {};
    spec.recipe = {};
    spec.queue_timeout = root.spec.queue_timeout;
    if (std::holds_alternative<SpawnOrigin>(origin) && context_.settings().queue.scheduler.empty()) {
        spec.queue_timeout =
            std::min(spec.queue_timeout, context_.pool().is_private ? exit_patience : spec.resize_timeout);
    }
    root.relations.has_offspring = true;
    Job child = submit_job(context_, id, std::move(spec), parent.client, std::move(origin));
    child.launch.universe = parent.launch.universe;
    return jobs_.emplace(id, std::move(child)).first->second;
}

void Families::check_room(const Job& parent, int slots, const std::vector<std::string>& nodes) const {
    const bool can_submit = nodes.empty() && !context_.settings().queue.scheduler.empty();
    if (can_submit || parent.spec.oversubscribe) return;
    const auto counts = [&nodes](const std::string& node) {
        return nodes.empty() || std::ranges::find(nodes, node) != nodes.end();
    };
    int room = 0;
    for (const auto& [name, node] : context_.pool().nodes)
        room += counts(name) && !node.draining ? node.slots / parent.geometry.threads : 0;
    for (const Job* holder = &parent; holder != nullptr;) {
        for (const Seat& seat : context_.job(holder->id).seats) room -= counts(seat.node) ? 1 : 0;
        const Lineage* above = lineage_of(*holder);
        holder = above != nullptr && connections_.are_connected(holder->id, above->parent)
                     ? live_job(jobs_, above->parent)
                     : nullptr;
    }
    if (slots <= room) return;
    throw Error(fmt::format("it needs {}{}, and {}; add a node, or pass --oversubscribe to run",
                            counted(int64_t{slots} * parent.geometry.threads, "slot"),
                            nodes.empty() ? "" : " on " + name_some(nodes), describe_slots(context_.pool())));
}

// A job that goes back to a snapshot will spawn again what it has spawned since, and cannot keep its connections.
void Families::review_recoveries() {
    std::set<JobId> waiting_roots;
    for (auto& [id, child] : jobs_) {
        const Lineage* lineage = lineage_of(child);
        if (lineage == nullptr) continue;
        // A child may have failed and ended since the last review.
        const bool is_connected = connections_.are_connected(id, lineage->root);
        if (!is_connected && context_.job(id).phase == JobPhase::ended) continue;
        Job& root = jobs_.at(lineage->root);
        const auto failure = failure_of(child);
        if (is_connected && failure && failure->status == 128 + SIGKILL && !child.cancel_signal &&
            can_recover(context_, root)) {
            interrupt_job(context_, root, connected_failure(child, *failure), Blame::fault);
        }
        const auto* recovering = std::get_if<Recovering>(&root.phase);
        if (recovering == nullptr || !recovering->outage.is_fault) continue;
        const auto mark = context_.job(root.id).snapshots.restorable().mark;
        if (mark && mark->number > lineage->snapshots_before && !is_connected && !is_in<Closing>(child)) continue;
        connections_.forget(id);
        if (auto* spawned = std::get_if<SpawnOrigin>(&child.origin)) spawned->is_answered = false;
        end_job(context_, child, 128 + SIGKILL, root.spec.name + " goes back to before it was spawned", SIGKILL);
        waiting_roots.insert(root.id);
    }
    for (auto& [id, job] : jobs_) {
        job.relations.has_foreign_peer = connections_.has_foreign_peer(id);
        auto* recovering = std::get_if<Recovering>(&job.phase);
        if (recovering != nullptr && !waiting_roots.contains(id) && std::exchange(recovering->awaits_offspring, false))
            context_.touch();
    }
}

void Families::review() {
    std::set<JobId> roots;
    for (auto& [id, child] : jobs_) {
        const Lineage* lineage = lineage_of(child);
        if (lineage == nullptr) continue;
        const Job& root = jobs_.at(lineage->root);
        if (context_.job(id).phase != JobPhase::ended) {
            roots.insert(root.id);
            if (root.cancel_signal && root.cancel_signal != child.cancel_signal)
                cancel_job(context_, child, std::nullopt, *root.cancel_signal);
        }
        auto* spawned = std::get_if<SpawnOrigin>(&child.origin);
        if (spawned == nullptr || !is_in<Closing>(child) || !std::exchange(spawned->is_answered, false)) continue;
        // A failure that has reached the root is told by `ductile run` when it exits.
        const auto failure = failure_of(child);
        if (failure && !root.cancel_signal && !(failure_of(root) && !connections_.peers_of(id).empty())) {
            notify(context_, root,
                   fmt::format("{} ended with status {}: {}", child.spec.name, failure->status, failure->cause));
        }
    }
    for (auto& [id, job] : jobs_) {
        if (std::exchange(job.relations.has_offspring, roots.contains(id)) != roots.contains(id)) context_.touch();
    }
}

}  // namespace ductile::core
