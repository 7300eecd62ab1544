#include "core/job/suspension.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/job/ending.hpp"
#include "core/job/recovery.hpp"
#include "core/job/resizing.hpp"
#include "core/job/restarts.hpp"
#include "core/job/streams.hpp"

namespace ductile::core {
namespace {

/// A job suspends itself this long before its time is over, or for a short time an eighth of it.
constexpr Duration longest_suspension_lead = std::chrono::minutes(5);

/// Slurm kills a job this long after its SIGTERM.
constexpr Duration time_after_warning = std::chrono::seconds(30);

bool is_ending(const Job& job) { return is_in<Closing>(job) || job.launch.wind_down; }

bool has_no_state(const Job& job) { return job.is_plain_program && job.spec.mode != Mode::restart; }

/// Throws InputError.
void check_folder(const Context& context, const Job& job, const SuspendJob& request, const std::string& failure) {
    const auto& on_disk = context.job(job.id).snapshots.on_disk;
    const bool is_own = (on_disk && on_disk->folder == request.folder) ||
                        (job.spec.resume && job.spec.resume->folder == request.folder) ||
                        (job.spec.resume && job.spec.resume->folder.starts_with(request.folder + "/manifest."));
    if (request.is_claimed && request.folder != job.spec.snapshot_dir) {
        throw InputError(fmt::format("{}: {} is being written to by another job or command", failure, request.folder));
    }
    if (request.occupant.empty() || is_own) return;
    throw InputError(fmt::format(
        "{}: {} holds a snapshot of {} that this job neither wrote nor resumed; remove that, or choose another folder",
        failure, request.folder, request.occupant));
}

/// Its snapshot is on disk, and its ranks have been told to leave.
void let_ranks_go(Context& context, Job& job) {
    // They have died while it was written.
    if (is_in<Recovering>(job)) return end_job(context, job, suspended_status, "");
    wind_down(context, job).failure = {suspended_status, ""};
    for (const MemberId member : std::exchange(job.launch.members, {})) {
        if (context.job(job.id).processes.contains(member)) job.launch.departed.insert(member);
    }
}

void tell_of_progress(Context& context, Job& job) {
    const auto& on_disk = context.job(job.id).snapshots.on_disk;
    if (!on_disk || is_in<Waiting>(job) || !has_saved_progress(job.launch, on_disk->mark)) return;
    if (!std::exchange(job.launch.has_told_of_progress, true)) context.send(job.client, ProgressSaved{job.id});
}

void review_farewell(Context& context, Job& job) {
    if (!job.farewell || job.relations.awaits_peers) return;
    const Farewell farewell = *std::exchange(job.farewell, std::nullopt);
    farewell.cause ? end_job(context, job, 128 + farewell.signal, *farewell.cause)
                   : cancel_job(context, job, std::nullopt, farewell.signal);
    context.touch();
}

}  // namespace

void suspend_job(Context& context, Job& job, const SuspendJob& request, std::optional<LinkId> waiter) {
    const std::string failure = "cannot suspend " + job.spec.name;
    if (lineage_of(job) != nullptr) throw InputError(failure + ": a spawned job lives only as long as its parent");
    if (job.spec.activation != Activation::mpi || (waiter && has_no_state(job))) {
        throw InputError(failure +
                         ": only a program that uses libductile has snapshots, and this is not in restart mode");
    }
    check_folder(context, job, request, failure);
    if (!job.snapshots.suspension) {
        if (is_ending(job)) throw Error(failure + ": it is ending");
        if (is_in<Waiting>(job)) throw Error(failure + ": it waits for slots; cancel it instead");
        if (job.relations.tie) throw Error(fmt::format("{}: {}", failure, *job.relations.tie));
    }
    snapshots_of(context, job).suspend(request.folder, request.reason, waiter, 2 * job.spec.resize_timeout);
    abandon_resize(context, job, "the job is to be suspended");
}

bool suspend_itself(Context& context, Job& job, const std::string& reason, std::optional<Time> end) {
    if (!job.snapshots.suspension) {
        if (job.spec.snapshot_dir.empty() || is_in<Waiting>(job) || is_ending(job) || job.relations.tie) return false;
        if (snapshots_of(context, job).is_resting() && !job.must_end) return false;
        notify(context, job, fmt::format("{} suspends itself: {}", job.spec.name, reason));
        suspend_job(context, job, {.folder = job.spec.snapshot_dir, .reason = reason}, std::nullopt);
    }
    // The rest of the time is for its last step, and for the disk.
    Time& last = job.snapshots.suspension.value().last_for_peers;
    const Time wanted = context.now() + (end ? *end - context.now() : time_after_warning) / 3;
    if (std::exchange(last, std::min(last, wanted)) > wanted) context.touch();
    return true;
}

void end_after_peers(Context& context, Job& job, Farewell farewell) {
    farewell.since = context.now();
    if (!job.farewell) job.farewell = std::move(farewell);
    job.relations.awaits_peers = !context.pool().is_private;  // Until the next review has looked for its peers.
    review_farewell(context, job);
    if (job.farewell) release_output(context, job, job.launch.open_nodes);
    context.touch();
}

void suspend_or_end(Context& context, Job& job, const std::string& reason) {
    if (job.must_end) return;
    job.must_end = reason;
    release_output(context, job, job.launch.open_nodes);
    if (has_no_state(job) || !suspend_itself(context, job, reason)) fail_job(context, job, 128 + SIGTERM, reason);
}

void suspend_before(Context& context, Job& job, Time end, const std::string& reason) {
    if (job.spec.snapshot_dir.empty()) return;
    const Duration lead = std::min(longest_suspension_lead, (end - job.submitted) / 8);
    const JobState& state = context.job(job.id);
    // A batch job that reaches its limit has failed, so this one goes on from what it has saved before.
    if (job.spec.requeues && !is_in<Closing>(job) && !state.snapshots.is_suspended && context.due(end - lead / 3)) {
        context.send(job.client, JobInterrupted{.job = job.id});
        return end_job(context, job, 128 + SIGTERM, "it could not be suspended in time, and " + reason, SIGKILL);
    }
    if (state.phase == JobPhase::running && context.due(end - lead)) suspend_itself(context, job, reason, end);
}

void review_snapshots(Context& context, Job& job) {
    if (job.wall_deadline) suspend_before(context, job, *job.wall_deadline, "its wall time is nearly over");
    review_farewell(context, job);
    review_last_stop(context, job);
    Snapshots snapshots = snapshots_of(context, job);
    if (job.relations.tie) snapshots.yield(*job.relations.tie);
    const Snapshots::Situation situation{.spec = job.spec,
                                         .can_begin = is_undisturbed(job),
                                         .is_restoring = is_in<Starting>(job),
                                         .next_member = job.next_member,
                                         .must_end = job.must_end.has_value(),
                                         .input_prologue = job.input_prologue.value_or(0),
                                         .awaits_peers = job.relations.awaits_peers};
    for (const std::string& notice : snapshots.review(situation)) notify(context, job, notice);
    tell_of_progress(context, job);
    if (auto* resizing = std::get_if<Resizing>(&job.phase); resizing != nullptr && !snapshots.occupies_ranks()) {
        if (std::exchange(resizing->attempt.plan.waits_for_snapshot, false))
            resizing->attempt.hold_if_prepared(context);
    }
    if (job.must_end && !job.snapshots.suspension && !job.launch.wind_down)
        end_job(context, job, 128 + SIGTERM, *job.must_end);
    if (context.job(job.id).snapshots.is_suspended && !is_in<Closing>(job) && !job.launch.members.empty())
        let_ranks_go(context, job);
}

}  // namespace ductile::core
