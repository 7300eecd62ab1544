#include "core/job/members.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/job/ending.hpp"
#include "core/job/recovery.hpp"
#include "core/job/resizing.hpp"
#include "core/job/restarts.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// A wrapper script passes on its program's death as a status.
int fatal_signal(const MemberExited& exited) {
    for (const int signal : {SIGKILL, SIGSEGV, SIGBUS}) {
        if (exited.status == 128 + signal && exited.mpi == MpiState::initialized) return signal;
    }
    return exited.signal;
}

bool is_crossing(const Job& job, MemberId member) {
    const ResizeAttempt* attempt = attempt_of(job);
    return attempt != nullptr && attempt->is_crossing(member);
}

void check_all_use_mpi(Context& context, Job& job) {
    if (job.launch.members_in_mpi == 0 || job.launch.exited_without_mpi.empty()) return;
    end_job(context, job, 1,
            job.launch.exited_without_mpi +
                " exited without initialising MPI, and the other ranks would wait for it for ever");
}

/// Nobody waits for this rank any more, so the others may finish.
void note_orderly_exit(Context& context, Job& job, const MemberExited& exited) {
    WindDown& wound = wind_down(context, job);
    wound.finalizing.insert(exited.member);
    wound.finalized.insert(exited.member);
    const auto name = [&] { return name_member(context.job(job.id), exited.member); };
    if (!wound.failure && exited.status != 0) {
        wound.failure = {exited.status,
                         fmt::format("{} {}{}", name(), describe_exit(exited), restart_hint(context, job))};
    }
    if (exited.mpi != MpiState::unused) return;
    if (job.launch.exited_without_mpi.empty()) job.launch.exited_without_mpi = name();
    check_all_use_mpi(context, job);
}

void judge_exit(Context& context, Job& job, const MemberExited& exited) {
    const MemberId member = exited.member;
    auto* resizing = std::get_if<Resizing>(&job.phase);
    if (resizing != nullptr && resizing->attempt.trial_exited(context, member)) return;
    const bool has_died = fatal_signal(exited) != 0;
    const auto fail = [&](const std::string& cause) {
        member_failed(context, job, {job.id, member, std::max(exited.status, 1), cause, has_died});
    };
    const bool has_departed = job.launch.departed.contains(member);
    if (has_departed && exited.status == 0) return;
    const std::string how = describe_exit(exited);
    if (has_departed) {
        return notify(context, job,
                      fmt::format("{}: member {} {} after it had left; the job goes on", job.spec.name, member, how));
    }
    if (!job.launch.members.contains(member)) return fail(how);
    if (is_asked_to_stop(job, member)) return judge_stop(context, job, exited);
    if (!exited.start_error.empty()) return fail(how);
    // Nobody waits for a plain process in a resize.
    if (is_crossing(job, member) && job.spec.activation == Activation::mpi) return fail(how + " during a resize");
    // A program that cannot run at its new size may well say so in good order.
    const bool is_orderly = exited.mpi == MpiState::finalized && !is_on_probation(context, job);
    if (has_died || (exited.status != 0 && !is_orderly)) return fail(how);
    if (exited.mpi == MpiState::initialized) return fail("exited without finalising MPI");
    note_orderly_exit(context, job, exited);
}

}  // namespace

void member_reached(Context& context, Job& job, const MemberReached& reached) {
    const MemberId member = reached.member;
    Launch& launch = job.launch;
    if (is_dying(job)) return;
    if (auto* resizing = std::get_if<Resizing>(&job.phase);
        resizing != nullptr && reached.milestone == Milestone::ready) {
        return resizing->attempt.newcomer_ready(context, member);
    }
    if (!launch.members.contains(member)) return;
    if (reached.milestone == Milestone::entered_mpi) {
        if (++launch.members_in_mpi == context.job(job.id).size()) context.touch();
        return check_all_use_mpi(context, job);
    }
    if (reached.milestone == Milestone::left) {
        launch.members.erase(member);
        return launch.departed.insert(member);
    }
    if (is_crossing(job, member)) {
        if (is_asked_to_stop(job, member)) return;
        return member_failed(context, job,
                             {job.id, member, 1,
                              "ended its work while other ranks began a resize; all ranks must call "
                              "ductile_should_resize equally often"});
    }
    WindDown& wound = wind_down(context, job);
    if (reached.milestone == Milestone::finalizing) wound.finalizing.insert(member);
    if (reached.milestone == Milestone::finalized) wound.finalized.insert(member);
}

void member_failed(Context& context, Job& job, const MemberFailed& failed) {
    if (is_in<Closing>(job)) return;
    if (!job.launch.members.contains(failed.member)) return newcomer_failed(context, job, failed);
    const std::string name = name_member(context.job(job.id), failed.member);
    const Failure failure{failed.status, fmt::format("{} {}{}", name, failed.cause, restart_hint(context, job))};
    interrupt_job(context, job, failure, failed.is_fault ? Blame::fault : Blame::program);
}

void member_exited(Context& context, Job& job, const MemberExited& exited) {
    if (!context.job(job.id).processes.contains(exited.member)) return;
    note_steps(job, exited.epoch, exited.calls);
    if (is_in<Recovering>(job)) {
        // These two are how MPI libraries end when a peer has gone, as the one with the error may have.
        const int signal = fatal_signal(exited);
        const bool is_fault = !exited.was_closed && signal != 0 && signal != SIGABRT && signal != SIGPIPE;
        if (is_fault) member_failed(context, job, {job.id, exited.member, exited.status, describe_exit(exited), true});
    } else if (!is_in<Closing>(job)) {
        judge_exit(context, job, exited);
    }
    job.launch.departed.erase(exited.member);
    // In a recovery the slot is kept for the relaunch.
    if (!is_in<Recovering>(job)) context.record(ProcessEnded{job.id, exited.member, exited.status});
}

void node_joined(Context& context, Job& job, const std::string& node) {
    job.backoff.avoided.erase(node);
    tell_listeners(context, job,
                   {.kind = NewsKind::node_added, .slots = context.pool().nodes.at(node).slots, .text = node});
}

void node_leaves(Context& context, Job& job, const std::string& node, const std::string& cause) {
    job.launch.open_nodes.erase(node);
    tell_listeners(context, job,
                   {.kind = NewsKind::node_removed, .slots = context.pool().nodes.at(node).slots, .text = node});
    const JobState& state = context.job(job.id);
    std::optional<MemberId> lost;
    for (const MemberId member : context.pool().members_on(state, node)) {
        job.launch.departed.erase(member);
        if (!lost && job.launch.members.contains(member)) lost = member;
    }
    if (lost) {
        const Failure failure{1, fmt::format("{} was lost with its node: {}", name_member(state, *lost), cause)};
        interrupt_job(context, job, failure, Blame::fault);
    }
    if (const ResizeAttempt* attempt = attempt_of(job);
        attempt != nullptr && !attempt->is_committed() && attempt->nodes.contains(context.id_of(node))) {
        resize_failed(context, job, fmt::format("node {} was lost: {}", node, cause));
    }
}

}  // namespace ductile::core
