// What snapshots and a suspension mean for a job's life.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/job.hpp"
#include "model/stream_messages.hpp"

namespace ductile::core {
namespace {

/// A job suspends itself this long before its time is over, or for a short time an eighth of it.
constexpr Duration longest_suspension_lead = std::chrono::minutes(5);

}  // namespace

bool needs_node(const Jobs& jobs, const std::string& node) {
    return std::ranges::any_of(jobs, [&node](const auto& job) { return job.second.snapshots().needs(node); });
}

void Job::resume() {
    context_.record(JobResumed{id_, spec_.resume->mark, spec_.resume->folder});
    next_member_ = spec_.resume->next_member;
}

void Job::suspend(const SuspendJob& request, std::optional<LinkId> waiter) {
    const std::string failure = "cannot suspend " + spec_.name;
    if (descent_) throw InputError(failure + ": a spawned job lives only as long as its parent");
    const bool waits_in_vain = waiter && is_plain_program();
    if (spec_.activation != Activation::mpi || spec_.mode == Mode::restart || waits_in_vain) {
        throw InputError(failure + ": only a program that uses libductile has snapshots");
    }
    const auto& on_disk = state().snapshots.on_disk;
    const bool is_own =
        (on_disk && on_disk->folder == request.folder) || (spec_.resume && spec_.resume->folder == request.folder);
    if (request.is_claimed && request.folder != spec_.snapshot_dir) {
        throw InputError(fmt::format("{}: {} is being written to by another job or command", failure, request.folder));
    }
    if (!request.occupant.empty() && !is_own) {
        throw InputError(
            fmt::format("{}: {} holds a snapshot of {} that this job neither wrote nor resumed; remove that, or choose "
                        "another folder",
                        failure, request.folder, request.occupant));
    }
    if (!snapshots_.wants_suspension()) {
        if (closing_ || winding_down_) throw Error(failure + ": it is ending");
        if (is_waiting()) throw Error(failure + ": it waits for slots; cancel it instead");
        if (!tie_.empty()) throw Error(fmt::format("{}: {}", failure, tie_));
    }
    snapshots_.suspend(request.folder, request.reason, waiter, 2 * spec_.resize_timeout);
    if (attempt_ && !attempt_->is_committed()) abandon_resize("the job is to be suspended");
}

bool Job::suspend_itself(const std::string& reason) {
    if (snapshots_.wants_suspension()) return true;
    if (spec_.snapshot_dir.empty() || is_waiting() || closing_ || winding_down_ || !tie_.empty()) return false;
    if (snapshots_.is_resting() && must_end_.empty()) return false;
    notify(fmt::format("{} suspends itself: {}", spec_.name, reason));
    suspend({.folder = spec_.snapshot_dir, .reason = reason}, std::nullopt);
    return true;
}

/// A reader that is gone or stuck must not keep the ranks from their last snapshot.
void Job::release_output(const NodeNames& nodes) {
    context_.send(nodes, OutputWritten{.job = id_, .bytes = UINT64_MAX});
}

void Job::suspend_or_end(const std::string& reason) {
    if (!must_end_.empty()) return;
    must_end_ = reason;
    release_output(open_nodes_);
    if (is_plain_program() || !suspend_itself(reason)) fail(128 + SIGTERM, reason);
}

void Job::suspend_before(Time end, const std::string& reason) {
    if (spec_.snapshot_dir.empty() || state().phase != JobPhase::running) return;
    if (context_.due(end - std::min(longest_suspension_lead, (end - submitted_) / 8))) suspend_itself(reason);
}

void Job::review_snapshots() {
    if (wall_deadline_) suspend_before(*wall_deadline_, "its wall time is nearly over");
    if (!tie_.empty()) snapshots_.yield(tie_);
    const bool is_starting = state().phase == JobPhase::running && !before_first_epoch_.empty();
    const Snapshots::Situation situation{spec_,        is_undisturbed(),   is_starting,
                                         next_member_, !must_end_.empty(), input_.prologue()};
    for (const std::string& notice : snapshots_.review(situation)) notify(notice);
    if (attempt_ && !snapshots_.occupies_ranks()) attempt_->stop_waiting_for_snapshot();
    if (!must_end_.empty() && !snapshots_.wants_suspension() && !winding_down_) end(128 + SIGTERM, must_end_);
    if (!state().snapshots.is_suspended || closing_ || status_ == suspended_status) return;

    status_ = suspended_status;
    // Its ranks have died while the snapshot was written.
    if (outage_) return end(status_, "");
    wind_down();
    for (const Seat& seat : state().seats) {
        left_.insert(seat.member);
        if (state().processes.contains(seat.member)) lingering_.insert(seat.member);
    }
}

}  // namespace ductile::core
