#include "core/job/restarts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/job/ending.hpp"
#include "core/job/members.hpp"
#include "core/job/recovery.hpp"
#include "core/job/size_requests.hpp"
#include "core/state/naming.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::core {
namespace {

/// A start that has lasted this long counts as running, where no step says so sooner.
constexpr Duration settling_time = std::chrono::seconds(2);
/// Stands in for the time to the first step, until that is known.
constexpr Duration usual_warm_up = std::chrono::seconds(4);

bool is_stopping_for_resize(const Job& job) {
    const ResizeAttempt* attempt = attempt_of(job);
    return job.spec.mode == Mode::restart && attempt != nullptr && attempt->is_committed();
}

/// A large input may take any time to read, and the program finds only then that it cannot be divided.
bool is_young(const Context& context, const Job& job) {
    if (job.spec.mode != Mode::restart) return false;
    const bool awaits_first_step = job.history.restarts.warm_up && !job.launch.run.step;
    return awaits_first_step || context.now() - job.launch.epoch_began < job.spec.resize_timeout;
}

void note_finish(Context& context, Job& job) {
    const StopRequest& stop = job.spec.stop;
    const std::string sign = stop.status ? fmt::format("no rank exited with status {} (--stop-status)", *stop.status)
                                         : fmt::format("it did not remove {}", stop.file);
    notify(context, job,
           fmt::format("{} has finished and is not started again: it was asked to stop, but {}", job.spec.name, sign));
    wind_down(context, job);
    if (job.size_request) refuse_request(context, job, "the program finished first");
    end_job(context, job, 0, "");
}

void note_stop(Context& context, Job& job) {
    const JobState& state = context.job(job.id);
    const std::optional<uint64_t> step = job.launch.run.step;
    Restarts restarts = job.history.restarts;
    restarts.next = Restart::saved;
    restarts.saved_step = std::max(restarts.saved_step, step);
    job.history = {.proven = extent_of(job, state.seats), .proven_epoch = state.epoch, .restarts = restarts};
    job.launch.run = {};
    job.launch.members_in_mpi = 0;
    context.send(job.client, ProgressSaved{job.id, step, state.size(), describe_outputs(job.files)});
}

void end_suspended(Context& context, Job& job) {
    const Snapshots::Suspension& suspension = *job.snapshots.suspension;
    context.record(JobSuspended{job.id, suspension.folder, suspension.reason});
    end_job(context, job, suspended_status, "", SIGKILL);
}

void refuse_last_stop(Context& context, Job& job, const std::string& cause) {
    job.launch.run.last_stop.reset();
    snapshots_of(context, job).refuse_suspension(cause, !job.must_end);
    context.touch();
}

}  // namespace

// A scheduler's warning reaches the ranks too, so they may stop before the request has gone out.
bool is_asked_to_stop(const Job& job, MemberId member) {
    return job.launch.run.last_stop || (is_stopping_for_resize(job) && attempt_of(job)->leavers.contains(member));
}

void judge_stop(Context& context, Job& job, const MemberExited& exited) {
    const bool has_stop_status = exited.status == job.spec.stop.status;
    if (exited.signal != 0 || (exited.status != 0 && !has_stop_status) || exited.mpi == MpiState::initialized) {
        const bool is_unfinalized = exited.signal == 0 && exited.mpi == MpiState::initialized;
        const std::string cause = fmt::format("{}{} after it was asked to stop", describe_exit(exited),
                                              is_unfinalized ? ", without finalising MPI," : "");
        return member_failed(context, job,
                             {job.id, exited.member, std::max(exited.status, 1), cause, exited.signal != 0});
    }
    ProgramRun& run = job.launch.run;
    run.has_heeded_stop = run.has_heeded_stop || (job.spec.stop.status ? has_stop_status : exited.took_stop_file);
    job.launch.members.erase(exited.member);
    auto* resizing = std::get_if<Resizing>(&job.phase);
    if (resizing != nullptr) resizing->attempt.leavers.erase(exited.member);
    if (!(resizing != nullptr ? resizing->attempt.leavers : job.launch.members).empty()) return;
    if (!run.has_heeded_stop) return note_finish(context, job);

    note_stop(context, job);
    if (job.snapshots.suspension) return end_suspended(context, job);
    const ResizeState& resize = *context.job(job.id).resize;
    context.send(resize.nodes, StartMembers{.job = job.id, .seats = resize.after, .restart = Restart::saved});
}

void note_program_step(Context& context, Job& job, uint64_t step) {
    if (std::exchange(job.launch.run.step, step)) return;
    Restarts& restarts = job.history.restarts;
    restarts.warm_up = context.now() - job.launch.epoch_began;
    context.touch();
    // Where a start begins is the only sign of the restart files that the program writes by itself.
    if (restarts.saved_step && step > *restarts.saved_step) job.history.barren_recoveries = 0;
    restarts.saved_step = std::max(restarts.saved_step, std::optional(step));
    context.send(job.client, ProgressSaved{job.id, step});
}

void recall_restarts(Job& job) {
    const int size = job.spec.resume ? job.spec.resume->stopped_size : 0;
    if (job.spec.mode == Mode::restart && job.spec.resume) job.history.restarts.next = Restart::saved;
    std::vector<int>& proven = job.history.proven.sizes;
    if (size > 0 && proven.size() == 1) proven.front() = std::min(proven.front(), size);
}

bool is_on_probation(const Context& context, const Job& job) {
    if (is_stopping_for_resize(job)) return attempt_of(job)->leavers.empty();
    return !job.launch.run.last_stop && is_young(context, job) &&
           extent_of(job, context.job(job.id).seats) != job.history.proven;
}

bool is_settling(Context& context, const Job& job) {
    if (!is_on_probation(context, job) || job.launch.run.step || job.launch.wind_down) return false;
    const Duration unknown = job.spec.recipe.progress.empty() ? Duration() : usual_warm_up;
    const Duration time = settling_time + 2 * job.history.restarts.warm_up.value_or(unknown);
    return !context.due(job.launch.epoch_began + std::min(time, job.spec.resize_timeout));
}

std::string restart_hint(const Context& context, const Job& job) {
    const JobState& state = context.job(job.id);
    const ProgramRun& run = job.launch.run;
    if (!is_young(context, job) || state.epoch == 0 || !is_in<Running>(job) || run.step || run.last_stop) return "";
    return fmt::format(", {} after the program was started again; check {}its restart files, and that it can run on {}",
                       format_duration(context.now() - job.launch.epoch_began),
                       job.spec.recipe.name.empty() ? "--restart-arg, " : "", counted(state.size(), "rank"));
}

bool receive_held(Context& context, Job& job, const std::string& node, const Held& held) {
    auto& stop = job.launch.run.last_stop;
    if (!stop || held.round != link::Round::of_resize(stop->round)) return false;
    if (is_dying(job) || stop->unready.erase(node) == 0) return true;
    const JobState& state = context.job(job.id);
    if (!held.error.empty() && std::ssize(job.launch.members) == state.size()) {
        refuse_last_stop(context, job, held.error);
    } else if (stop->unready.empty()) {
        context.send(state.nodes, Commit{job.id, stop->round});
    }
    return true;
}

void review_last_stop(Context& context, Job& job) {
    if (job.spec.mode != Mode::restart || !job.snapshots.suspension || is_dying(job) || job.launch.wind_down) return;
    // A start that is only being prepared has nothing to save.
    if (is_in<Starting>(job) || (is_stopping_for_resize(job) && attempt_of(job)->leavers.empty()))
        return end_suspended(context, job);
    if (!is_in<Running>(job) || job.launch.run.last_stop) return;
    const JobState& state = context.job(job.id);
    const NodeNames nodes = nodes_of(state.seats);
    job.launch.run.last_stop = {++job.rounds, nodes, Watchdog::begin(context, job.id, job.spec.resize_timeout)};
    context.send(nodes, Hold{.job = job.id,
                             .round = job.rounds,
                             .epoch = state.epoch,
                             .leavers = members_of(state.seats),
                             .digest = digest_of(state.seats)});
}

bool suspend_after_failure(Context& context, Job& job, const Outage& outage) {
    if (job.spec.mode != Mode::restart || !job.snapshots.suspension) return false;
    if (!outage.is_fault && outage.failure.status != job.spec.stop.status) return false;
    notify(context, job,
           fmt::format("{}: {}; it will go on from its last restart file", job.spec.name, outage.failure.cause));
    end_suspended(context, job);
    return true;
}

}  // namespace ductile::core
