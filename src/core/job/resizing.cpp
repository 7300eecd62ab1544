#include "core/job/resizing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/job/measuring.hpp"
#include "core/job/plain_processes.hpp"
#include "core/job/recovery.hpp"
#include "core/job/size_requests.hpp"
#include "core/job/start.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// The rest after a failed resize doubles between these, so that a lasting fault costs little.
constexpr Duration shortest_rest = std::chrono::seconds(2);
constexpr Duration longest_rest = std::chrono::minutes(10);
/// The same for nodes on which newcomers have failed. The fault may have been a passing one.
constexpr Duration shortest_avoidance = std::chrono::minutes(1);
constexpr Duration longest_avoidance = std::chrono::hours(1);

void begin_epoch(Context& context, Job& job, const ResizeAttempt& attempt, const EpochStarted& epoch) {
    const JobState& state = context.job(job.id);
    job.launch.members -= attempt.leavers;
    for (const MemberId member : attempt.leavers) {
        if (state.processes.contains(member)) job.launch.departed.insert(member);
    }
    for (const std::string& node : nodes_of(attempt.plan.newcomers)) job.backoff.avoided.erase(node);
    note_steps(job, state.epoch, attempt.agreement.call());
    job.backoff.rest = {};
    job.launch.epoch_began = context.now();

    context.record(epoch);
    begin_measuring(context, job, epoch.pause, attempt.plan.purpose == Purpose::offer);
    context.send(job.client, epoch);
    if (!job.size_request) return;
    job.size_request->announce(context, epoch);
    if (!is_as_wanted(state, state.seats)) job.size_request->answer_satisfied(context);
}

}  // namespace

void begin_resize(Context& context, Job& job, ResizePlan plan) {
    const JobState& state = context.job(job.id);
    Snapshots snapshots = snapshots_of(context, job);
    snapshots.yield("a resize goes first");
    plan.waits_for_snapshot = snapshots.occupies_ranks();
    open_on(context, job, plan.newcomers);
    index_plain_processes(context, job, plan.newcomers, plan.leavers);
    if (const NodeSet new_nodes = node_set_of(plan.newcomers) - state.nodes; !new_nodes.empty()) {
        context.send(new_nodes, PresentWorld::of(job.id, state.epoch, state.seats));
        const NodeNames names = context.names_of(new_nodes);
        if (job.launch.members_in_mpi > 0) plan.new_nodes.assign(names.begin(), names.end());
    }
    plan.input_prologue = job.input_prologue.value_or(0);
    cast_processes(plan, state, job.spec.mode, job.next_member, job.next_trial_member);
    job.phase = Resizing{ResizeAttempt::begin(context, job.id, ++job.rounds, std::move(plan), job.spec.resize_timeout)};
}

void abandon_resize(Context& context, Job& job, const std::string& cause) {
    const ResizeAttempt* attempt = attempt_of(job);
    if (attempt == nullptr || attempt->is_committed()) return;
    attempt->drop(context, cause);
    job.phase = Running{};
}

void resize_failed(Context& context, Job& job, const std::string& cause) {
    const JobState& state = context.job(job.id);
    const Purpose purpose = std::get<Resizing>(job.phase).attempt.plan.purpose;
    const size_t size = state.resize->after.size();
    abandon_resize(context, job, cause);
    if (purpose == Purpose::tune) {
        job.tuning_refusal = cause;
        return;
    }
    Duration& rest = job.backoff.rest;
    rest = std::clamp(rest * 2, shortest_rest, longest_rest);
    // Other jobs get their turn to give slots back before this one is asked again.
    if (purpose == Purpose::reclaim) rest = std::max(rest, context.settings().reclaim_time);
    job.backoff.rest_until = context.after(rest);

    if (job.size_request && !is_as_wanted(state, state.seats)) return refuse_request(context, job, cause);
    tell_of_refusal(context, job,
                    fmt::format("{} stays at {} and does not go to {}: {}", job.spec.name, state.size(), size, cause));
}

void follow_agreement(Context& context, Job& job, const NodeSet& from, const Packet& packet) {
    auto* resizing = std::get_if<Resizing>(&job.phase);
    if (resizing == nullptr || resizing->attempt.step != ResizeAttempt::Step::agree) return;
    ResizeAttempt& attempt = resizing->attempt;
    attempt.agreement.receive(context, from, packet);
    if (const std::string obstacle = attempt.agreement.obstacle; !obstacle.empty())
        return resize_failed(context, job, obstacle);
    if (!attempt.is_agreed()) return;
    if (job.relations.tie) return abandon_resize(context, job, *job.relations.tie);
    attempt.commit(context);
    job.launch.members |= attempt.newcomers;
}

void newcomer_failed(Context& context, Job& job, const MemberFailed& failed) {
    const ResizeAttempt* attempt = attempt_of(job);
    // After the commit, this can only be a courier that has done its work.
    if (attempt == nullptr || attempt->is_committed() || !attempt->newcomers.contains(failed.member)) return;
    const JobState& state = context.job(job.id);
    if (!state.processes.contains(failed.member)) return;
    if (attempt->plan.purpose != Purpose::tune) avoid_nodes(context, job, attempt->nodes_to_blame(failed.member));
    const bool is_trial = attempt->trial.contains(failed.member);
    const std::string who =
        is_trial ? "a rank on " + state.processes.at(failed.member).node : name_member(state, failed.member);
    const bool tries_paths = is_trial || (job.spec.mode == Mode::handover && !attempt->plan.new_nodes.empty());
    const std::string occasion = tries_paths ? fmt::format("in {}, ", attempt->describe_trial(context)) : "";
    resize_failed(context, job, fmt::format("{}{} {}", occasion, who, failed.cause));
}

void members_have_crossed(Context& context, Job& job, const MemberReports& reports) {
    const auto epoch = std::get<Resizing>(job.phase).attempt.members_run(context, reports);
    if (epoch) begin_epoch(context, job, std::get<Resizing>(std::exchange(job.phase, Running{})).attempt, *epoch);
}

void review_resize(Context& context, Job& job) {
    if (!job.backoff.avoided.empty() && context.due(job.backoff.avoid_until)) job.backoff.avoided.clear();
    auto* resizing = std::get_if<Resizing>(&job.phase);
    if (resizing == nullptr) return;
    const ResizeAttempt& attempt = resizing->attempt;
    // A pipeline is vetted after the code that follows its loop, which may take any time.
    if (attempt.step == ResizeAttempt::Step::agree && attempt.agreement.step == Agreement::Step::vet &&
        !attempt.plan.deadline) {
        if (!resizing->watchdog) resizing->watchdog = Watchdog::begin(context, job.id, attempt.step_timeout);
        if (!resizing->watchdog->has_expired(context)) return;
    }
    const auto cause = attempt.overdue(context);
    if (!cause) return;
    if (attempt.plan.purpose != Purpose::tune) avoid_nodes(context, job, attempt.nodes_to_blame());
    resize_failed(context, job, *cause);
}

void avoid_nodes(Context& context, Job& job, NodeNames nodes) {
    if (nodes.empty()) return;
    Backoff& backoff = job.backoff;
    backoff.avoided.merge(nodes);
    backoff.avoidance = std::clamp(backoff.avoidance * 2, shortest_avoidance, longest_avoidance);
    backoff.avoid_until = context.after(backoff.avoidance);
}

void stop_resting(Context& context, Job& job) { job.backoff.rest_until = context.after({}); }

}  // namespace ductile::core
