#include "core/job/passive_modes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/job/ending.hpp"
#include "core/job/members.hpp"
#include "core/job/recovery.hpp"
#include "core/job/size_requests.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

bool is_stopping(const Job& job) {
    const ResizeAttempt* attempt = attempt_of(job);
    return job.spec.mode == Mode::restart && attempt != nullptr && attempt->is_committed();
}

bool is_young(const Context& context, const Job& job) {
    return job.spec.mode == Mode::restart && context.now() - job.launch.epoch_began < job.spec.resize_timeout;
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

}  // namespace

bool is_asked_to_stop(const Job& job, MemberId member) {
    return is_stopping(job) && attempt_of(job)->leavers.contains(member);
}

void judge_stop(Context& context, Job& job, const MemberExited& exited) {
    const bool has_stop_status = exited.status == job.spec.stop.status;
    if (exited.signal != 0 || (exited.status != 0 && !has_stop_status) || exited.mpi == MpiState::initialized) {
        const bool is_unfinalized = exited.signal == 0 && exited.mpi == MpiState::initialized;
        const std::string cause = fmt::format("{}{} after it was asked to stop", describe_exit(exited),
                                              is_unfinalized ? ", without finalising MPI," : "");
        return member_failed(context, job, {job.id, exited.member, std::max(exited.status, 1), cause});
    }
    auto& resizing = std::get<Resizing>(job.phase);
    resizing.has_heeded_stop =
        resizing.has_heeded_stop || (job.spec.stop.status ? has_stop_status : exited.took_stop_file);
    resizing.attempt.leavers.erase(exited.member);
    job.launch.members.erase(exited.member);
    if (!resizing.attempt.leavers.empty()) return;
    if (!resizing.has_heeded_stop) return note_finish(context, job);

    const JobState& state = context.job(job.id);
    job.history = {.proven = extent_of(job, state.seats), .proven_epoch = state.epoch};
    context.send(nodes_of(state.resize->after), StartMembers{job.id, state.resize->after});
}

bool is_on_probation(const Context& context, const Job& job) {
    if (is_stopping(job)) return attempt_of(job)->leavers.empty();
    return is_young(context, job) && extent_of(job, context.job(job.id).seats) != job.history.proven;
}

// Its resize is done when the new processes exist, which is before they have read anything.
std::string restart_hint(const Context& context, const Job& job) {
    const JobState& state = context.job(job.id);
    if (!is_young(context, job) || state.epoch == 0 || is_stopping(job)) return "";
    return fmt::format(
        ", {} after the program was started again; check --restart-arg, its restart files, and that it can run on {}",
        format_duration(context.now() - job.launch.epoch_began), counted(state.size(), "rank"));
}

void index_plain_processes(const Context& context, const Job& job, Seats& newcomers,
                           const std::vector<MemberId>& leavers) {
    const Activation activation = job.spec.activation;
    if (activation == Activation::mpi) return;
    std::set<int> taken;
    NodeNames manned;
    for (const Seat& seat : seats_after(context.job(job.id).seats, {}, leavers)) {
        if (!seat.index) continue;
        taken.insert(*seat.index);
        manned.insert(seat.node);
    }
    int index = 0;
    for (Seat& seat : newcomers) {
        if (activation == Activation::single && !taken.empty()) return;
        if (activation == Activation::spreadsingle && !manned.insert(seat.node).second) continue;
        while (!taken.insert(index).second) ++index;
        seat.index = index;
    }
}

void review_plain_processes(Context& context, Job& job) {
    if (job.spec.activation == Activation::mpi) return;
    if (auto* resizing = std::get_if<Resizing>(&job.phase)) return resizing->attempt.release_plain(context);
    if (job.spec.activation == Activation::multi || (!is_in<Starting>(job) && !is_in<Running>(job))) return;
    // Members that only hold slots never exit by themselves.
    const JobState& state = context.job(job.id);
    const auto runs = [&state](const Seat& seat) { return seat.index && state.processes.contains(seat.member); };
    if (std::ranges::none_of(state.seats, runs)) finish_job(context, job);
}

}  // namespace ductile::core
