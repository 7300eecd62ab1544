#include "core/job/ending.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/job/resizing.hpp"
#include "core/state/naming.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {
namespace {

/// Agents kill what ignores the first signal within a few seconds; this is for an agent that does not answer.
constexpr Duration closing_time = std::chrono::seconds(20);
/// As `timeout` exits.
constexpr int out_of_time_status = 124;

}  // namespace

void end_job(Context& context, Job& job, int status, std::string cause, int signal, bool awaits_last_words) {
    if (is_in<Closing>(job)) return;
    snapshots_of(context, job).close(cause.empty() ? "the program finished first" : cause);
    abandon_resize(context, job, "the job ended");
    if (auto request = std::exchange(job.size_request, std::nullopt)) {
        if (is_in<Running>(job)) request->answer_satisfied(context);
        request->fail(context, cause.empty() ? "the job has ended" : "the job has ended: " + cause);
    }
    job.phase = Closing{status, std::move(cause), context.after(closing_time)};
    context.send(job.launch.open_nodes,
                 CloseJob{.job = job.id, .signal = signal, .awaits_last_words = awaits_last_words});
}

void fail_job(Context& context, Job& job, int status, const std::string& cause, int signal) {
    if (failure_of(job)) return;
    end_job(context, job, status, cause, signal);
    auto& closing = std::get<Closing>(job.phase);
    closing.status = status;
    closing.cause = cause;
    context.touch();
}

void cancel_job(Context& context, Job& job, std::optional<LinkId> link, int signal) {
    if (is_in<Closing>(job) && signal == SIGKILL) context.send(job.launch.open_nodes, CloseJob{job.id, signal});
    job.cancel_signal = signal;
    context.touch();
    const char* cause = signal == SIGINT ? "interrupted" : "cancelled";
    if (job.relations.has_offspring) fail_job(context, job, 128 + signal, cause, signal);
    end_job(context, job, 128 + signal, cause, signal);
    if (link) std::get<Closing>(job.phase).cancellers.push_back(*link);
}

void finish_job(Context& context, Job& job) {
    const auto& wound = job.launch.wind_down;
    const Failure outcome = wound && wound->failure ? *wound->failure : Failure{0, ""};
    end_job(context, job, outcome.status, outcome.cause);
}

WindDown& wind_down(Context& context, Job& job) {
    snapshots_of(context, job).wind_down();
    context.touch();
    abandon_resize(context, job, "the program finished first");
    return job.launch.wind_down ? *job.launch.wind_down : job.launch.wind_down.emplace();
}

std::optional<Duration> time_left(const Context& context, const Job& job) {
    return job.wall_deadline ? *job.wall_deadline - context.now() : job.spec.shape.wall_time;
}

void review_wall_time(Context& context, Job& job) {
    const auto& wall_time = job.spec.shape.wall_time;
    if (!wall_time || context.job(job.id).phase != JobPhase::running) return;
    if (is_in<Closing>(job) && (!job.relations.has_offspring || failure_of(job))) return;
    if (!job.wall_deadline) job.wall_deadline = job.started + *wall_time;
    if (!context.due(*job.wall_deadline)) return;
    fail_job(context, job, out_of_time_status, fmt::format("its wall time of {} is over", format_duration(*wall_time)));
}

void review_closing(Context& context, Job& job, Closing& closing) {
    if (job.relations.has_offspring || job.relations.awaits_blame) return;
    if (const NodeNames& nodes = job.launch.open_nodes; !nodes.empty()) {
        if (!context.due(closing.deadline)) return;
        notify(context, job,
               fmt::format("{} did not confirm the end of {} within {}", name_some({nodes.begin(), nodes.end()}),
                           job.spec.name, format_duration(closing_time)));
        context.send(job.client, EndUnconfirmed{job.id});
    }
    Snapshots snapshots = snapshots_of(context, job);
    if (snapshots.is_writing() && !context.due(closing.deadline)) return;
    snapshots.discard();
    // Whatever became of its ranks afterwards, its work is safe.
    if (context.job(job.id).snapshots.is_suspended) {
        const Snapshots::Suspension& suspension = job.snapshots.suspension.value();
        closing.status = suspended_status;
        closing.cause = "suspended into " + suspension.folder;
        context.send(job.client, JobSuspended{job.id, suspension.folder, suspension.reason});
    }
    context.record(JobEnded{job.id, closing.status, closing.cause});
    if (lineage_of(job) == nullptr) {
        context.finish(job.client, closing.status, closing.cause.empty() ? "" : job.spec.name + ": " + closing.cause);
    }
    for (const LinkId link : closing.cancellers) context.finish(link, 0);
    for (const auto& [number, survey] : job.measurements.surveys) {
        if (survey.asker) context.finish(*survey.asker, 1, job.spec.name + " has ended");
    }
    snapshots.answer_waiters();
}

}  // namespace ductile::core
