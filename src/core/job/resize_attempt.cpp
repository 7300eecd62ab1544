#include "core/job/resize_attempt.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/state/naming.hpp"
#include "model/tuning.hpp"

namespace ductile::core {
namespace {

void start_processes(Context& context, ResizeAttempt& attempt, const Seats& seats, Role role) {
    if (seats.empty()) return;
    attempt.newcomers |= members_of(seats);
    attempt.unready |= members_of(seats);
    const JobState& state = context.job(attempt.job);
    const ResizeState& resize = *state.resize;
    StartMembers order{attempt.job, seats, role, resize.tuning, attempt.plan.input_prologue};
    if (role == Role::newcomer) {
        // They are the last of their groups in the next world.
        for (int group = 0; const int count : sizes_of_groups(seats, state.groups.size())) {
            order.size += count_in_group(resize.after, group++);
            order.ranks.insert({order.size - count, count});
        }
    } else {
        order.new_nodes = attempt.plan.new_nodes;
    }
    context.send(node_set_of(seats), order);
}

/// All that it starts.
Seats processes_of(const ResizePlan& plan) {
    Seats seats = plan.newcomers;
    for (const Seats* further : {&plan.couriers, &plan.trial})
        seats.insert(seats.end(), further->begin(), further->end());
    return seats;
}

}  // namespace

ResizeAttempt ResizeAttempt::begin(Context& context, JobId job, int round, ResizePlan plan, Duration step_timeout) {
    const JobState& state = context.job(job);
    const int to = state.size() + static_cast<int>(plan.newcomers.size()) - static_cast<int>(plan.leavers.size());
    const Seats& transients = plan.couriers.empty() ? plan.trial : plan.couriers;
    context.record(ResizeBegun{job, round, state.size(), to, plan.reason, plan.newcomers, plan.leavers, transients,
                               plan.tuning.value_or(state.tuning), !plan.trial.empty()});

    ResizeAttempt attempt{job, round, std::move(plan), step_timeout, state.nodes | state.resize->nodes};
    const ResizePlan& kept = attempt.plan;
    attempt.leavers = to_set(kept.leavers) | members_of(kept.couriers);
    attempt.trial = members_of(kept.trial);
    attempt.crossing = members_of(state.resize->after);
    attempt.phases.acquire = context.now() - kept.wanted_since;
    attempt.step_began = context.now();
    start_processes(context, attempt, kept.newcomers, kept.hands_over ? Role::successor : Role::newcomer);
    start_processes(context, attempt, kept.couriers, Role::successor);
    start_processes(context, attempt, kept.trial, Role::trial);
    attempt.hold_if_prepared(context);
    return attempt;
}

void ResizeAttempt::newcomer_ready(Context& context, MemberId member) {
    if (unready.erase(member)) hold_if_prepared(context);
}

bool ResizeAttempt::trial_exited(Context& context, MemberId member) {
    if (unready.contains(member) || !trial.erase(member)) return false;
    newcomers.erase(member);
    hold_if_prepared(context);
    return true;
}

void ResizeAttempt::hold_if_prepared(Context& context) {
    if (plan.waits_for_snapshot || !unready.empty() || !trial.empty()) return;
    const JobState& state = context.job(job);
    step = Step::agree;
    agreement = Agreement::begin(context, job, link::Round::of_resize(round), nodes);
    context.send(nodes, Hold{job, round, state.epoch + 1, plan.newcomers, to_set(plan.leavers), plan.couriers,
                             state.resize->tuning, digest_of(state.seats)});
}

std::optional<std::string> ResizeAttempt::overdue(Context& context) const {
    // Saving to a disk may take long, and has a deadline of its own.
    if (is_committed() || (plan.waits_for_snapshot && !plan.deadline)) return std::nullopt;
    const Time began = step == Step::agree ? agreement.step_began : step_began;
    const Time deadline = plan.deadline.value_or(began + step_timeout);
    if (!context.due(deadline)) return std::nullopt;

    const std::string time = format_duration(plan.deadline ? deadline - plan.wanted_since : step_timeout);
    if (step == Step::agree) return agreement.describe_delay(context, time);
    if (plan.waits_for_snapshot) return fmt::format("the ranks did not finish saving a snapshot within {}", time);
    std::vector<MemberId> late;
    for (const MemberId member : unready - trial) late.push_back(member);
    if (late.empty()) return fmt::format("{} did not end within {}", describe_trial(context), time);
    const bool may_be_the_network = plan.hands_over && !plan.new_nodes.empty();
    return fmt::format("{} did not get to ductile_next_epoch and through a trial MPI_Init within {}{}",
                       name_members(context.job(job), late), time,
                       may_be_the_network ? ", in " + describe_trial(context) : "");
}

void ResizeAttempt::commit(Context& context) {
    phases.prepare = agreement.held_since - step_began;
    phases.wait = context.now() - agreement.held_since;
    step = Step::cross;
    step_began = context.now();
    context.record(ResizeCommitted{job, round, agreement.call()});
    context.send(nodes, Commit{job, round});
}

void ResizeAttempt::release_plain(Context& context) {
    if (!is_committed() || has_released_plain) return;
    const JobState& state = context.job(job);
    const bool starts_any =
        std::ranges::any_of(processes_of(plan), [](const Seat& seat) { return seat.index.has_value(); });
    const auto has_left = [this](const auto& process) { return !crossing.contains(process.first); };
    if (starts_any && std::ranges::any_of(state.processes, has_left)) return;
    has_released_plain = true;
    context.send(state.resize->nodes, Release{job, round});
}

std::optional<EpochStarted> ResizeAttempt::members_run(Context& context, const MemberReports& reports) {
    const JobState& state = context.job(job);
    if (!is_committed() || reports.epoch != state.epoch + 1) return std::nullopt;
    const auto size = static_cast<int>(state.resize->after.size());
    const bool anybody_stays = size > std::ssize(newcomers);
    crossing -= reports.running;
    // A newcomer was not computing, so its times count only where nobody stays.
    const CrossingTimes& seen = anybody_stays ? reports.slowest_stayer : reports.slowest_newcomer;
    if (seen.pause() > phases.pause())
        phases = {phases.acquire, phases.prepare, phases.wait, seen.agree, seen.drain, seen.renew, seen.fill};
    if (!crossing.empty()) return std::nullopt;
    if (plan.restarts) phases.renew = context.now() - step_began;
    return EpochStarted{job, state.name, reports.epoch, state.size(), size, phases, phases.pause()};
}

void ResizeAttempt::drop(Context& context, const std::string& cause) const {
    context.record(ResizeDropped{job, round, cause});
    if (step != Step::prepare) context.send(nodes, Release{job, round});
    for (const Seat& seat : processes_of(plan)) {
        if (context.job(job).processes.contains(seat.member))
            context.send(NodeSet{seat.node_id}, KillMember{job, seat.member});
    }
}

std::string ResizeAttempt::describe_trial(const Context& context) const {
    const Tuning& tuning = context.job(job).resize->tuning;
    std::string subject = "a trial of " + (tuning.empty() ? "MPI" : describe_tuning(tuning));
    if (plan.new_nodes.empty()) return subject;
    NodeNames old_nodes = context.names_of(plan.trial.empty() ? nodes : node_set_of(plan.trial));
    for (const std::string& node : plan.new_nodes) old_nodes.erase(node);
    return fmt::format("{} between {} and {}", subject, name_some({old_nodes.begin(), old_nodes.end()}),
                       name_some(plan.new_nodes));
}

NodeNames ResizeAttempt::nodes_to_blame(std::optional<MemberId> failed) const {
    NodeNames new_nodes(plan.new_nodes.begin(), plan.new_nodes.end());
    NodeNames blamed;
    for (const Seat& seat : processes_of(plan)) {
        if (failed ? seat.member != *failed : !unready.contains(seat.member)) continue;
        // In a world that spans old and new nodes, either end may report a path that does not work.
        const bool spans = !new_nodes.empty() && (plan.hands_over || trial.contains(seat.member));
        if (spans && !new_nodes.contains(seat.node)) return new_nodes;
        blamed.insert(seat.node);
    }
    return blamed;
}

}  // namespace ductile::core
