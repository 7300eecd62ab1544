#include "core/job/recovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "core/job/ending.hpp"
#include "core/job/resizing.hpp"
#include "core/job/restarts.hpp"
#include "core/job/size_requests.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// For processes to die, beyond the time in which a silent node is given up.
constexpr Duration dying_time = std::chrono::seconds(20);

/// A program that does not track its step counter gets to new snapshots for ever, and never past its crash. So it may
/// crash only this many times `--max-recoveries` in all.
constexpr int64_t crashes_per_recovery = 10;

bool is_crash(int status) {
    const int signal = status - 128;
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGFPE || signal == SIGILL;
}

/// The call at which an epoch ends or a snapshot is taken is made again afterwards.
uint64_t steps_before(uint64_t call) { return call > 0 ? call - 1 : 0; }

uint64_t steps_since(const RecoveryHistory& history, const std::optional<SnapshotMark>& mark) {
    uint64_t total = 0;
    for (const auto& [epoch, steps] : history.steps) {
        if (!mark || epoch > mark->epoch) total += steps;
        if (mark && epoch == mark->epoch) total += steps - std::min(steps, steps_before(mark->call));
    }
    return total;
}

Recovering& begin_recovering(Context& context, Job& job, const std::string& cause) {
    const auto* starting = std::get_if<Starting>(&job.phase);
    const bool fails_again = starting != nullptr && starting->outage;
    Outage outage{.was_starting = fails_again || is_on_probation(context, job),
                  .since = fails_again ? starting->outage->since : context.now()};
    abandon_resize(context, job, cause);
    const JobState& state = context.job(job.id);
    outage.extent = extent_of(job, state.future_seats());
    snapshots_of(context, job).interrupt(cause);
    return job.phase.emplace<Recovering>(
        Recovering{outage, context.after(2 * context.settings().silence_timeout + dying_time)});
}

void declare_fault(Context& context, const Job& job, Recovering& recovering) {
    recovering.outage.is_fault = true;
    recovering.awaits_offspring = true;
    context.record(JobInterrupted{job.id, recovering.outage.failure.cause});
}

void give_up_recovery(Context& context, Job& job, const Outage& outage, const std::string& reason) {
    std::string cause = outage.failure.cause;
    if (outage.is_fault) context.send(job.client, JobInterrupted{.job = job.id});
    if (outage.is_fault) cause += "; cannot recover: " + reason;
    if (const auto& saved = context.job(job.id).snapshots.on_disk; saved && outage.is_fault) {
        cause += fmt::format("; snapshot {} is in {} for --resume", saved->mark.number, saved->folder);
    } else if (job.spec.mode == Mode::restart && outage.is_fault && !job.spec.snapshot_dir.empty()) {
        cause += fmt::format("; --resume {} goes on from its last restart file", job.spec.snapshot_dir);
    }
    end_job(context, job, outage.failure.status, cause);
}

/// Counts this recovery, and says why it is one too many.
std::optional<std::string> objection_to_relaunch(const Context& context, Job& job, const Outage& outage) {
    const Restorable from = context.job(job.id).snapshots.restorable();
    const int most = job.spec.max_recoveries;
    RecoveryHistory& history = job.history;
    if (!from.mark && !from.loss.empty()) return from.loss;
    if (most == 0) return "--max-recoveries is 0";
    if (has_saved_progress(job.launch, from.mark)) history.barren_recoveries = 0;
    if (history.barren_recoveries++ >= most) {
        return fmt::format("it has been started again {} without getting to a new {} (--max-recoveries)",
                           counted(most, "time"), job.spec.mode == Mode::restart ? "restart file" : "snapshot");
    }
    if (is_crash(outage.failure.status) && ++history.crashes > crashes_per_recovery * most) {
        return fmt::format("it has crashed {} times in all (--max-recoveries)", history.crashes);
    }
    return std::nullopt;
}

/// A rank that was killed or lost says nothing against the job's extent, unless that goes on happening.
bool should_fall_back(const Job& job, const Outage& outage) {
    if (outage.extent == job.history.proven) return false;
    if (outage.was_starting && outage.is_own_doing) return true;
    const int tries = job.history.barren_recoveries;
    return tries > 1 && (outage.is_own_doing || tries == job.spec.max_recoveries);
}

void fall_back(Context& context, Job& job, Outage& outage) {
    const Extent& proven = job.history.proven;
    const Extent failed = std::exchange(outage.extent, proven);
    NodeNames untried = failed.nodes;
    for (const std::string& node : proven.nodes) untried.erase(node);
    avoid_nodes(context, job, untried);
    if (job.size_request && failed.sizes != proven.sizes) refuse_request(context, job, outage.failure.cause);

    // Or else it would go straight back.
    const std::vector<SizeSet> before = wanted_sizes(context.job(job.id));
    SizesWanted limited{job.id, before, "revert"};
    for (size_t group = 0; group < failed.sizes.size(); ++group) {
        const int size = proven.sizes[group];
        if (size == failed.sizes[group]) continue;
        const SizeSet side =
            size < failed.sizes[group] ? SizeSet::between(1, size) : SizeSet::between(size, SizeSet::max_size);
        limited.sizes[group] = before[group].contains(size) ? before[group].intersect(side) : SizeSet::exactly(size);
    }
    if (limited.sizes != before) context.record(limited);
}

void requeue(Context& context, Job& job, Outage outage) {
    if (const auto objection = objection_to_relaunch(context, job, outage))
        return give_up_recovery(context, job, outage, *objection);
    if (should_fall_back(job, outage)) fall_back(context, job, outage);
    const bool has_queue = !context.settings().queue.scheduler.empty();
    job.backoff.rest_until =
        context.after(has_queue ? std::min(job.spec.resize_timeout, job.spec.queue_timeout) : Duration());
    job.submitted = context.now();
    job.launch = {};
    context.record(JobRequeued{job.id, context.job(job.id).epoch + 1});
    notify(context, job, fmt::format("{}: {}; recovering", job.spec.name, outage.failure.cause));
    job.phase = Waiting{std::move(outage)};
}

}  // namespace

bool takes_snapshots(const Context& context, const Job& job) {
    return job.spec.snapshot_every || !job.spec.snapshot_dir.empty() || context.job(job.id).snapshots.in_memory;
}

bool has_saved_progress(const Launch& launch, const std::optional<SnapshotMark>& mark) {
    if (!mark || mark->number <= launch.snapshots_before) return false;
    return mark->number > launch.snapshots_before + 1 || mark->epoch > launch.first_epoch || mark->call > 1;
}

bool can_recover(const Context& context, const Job& job) {
    if (is_in<Recovering>(job)) return true;
    return (takes_snapshots(context, job) || job.spec.mode == Mode::restart) &&
           !context.job(job.id).snapshots.is_suspended && lineage_of(job) == nullptr && !job.relations.has_foreign_peer;
}

void interrupt_job(Context& context, Job& job, const Failure& failure, Blame blame) {
    if (is_in<Closing>(job) || is_in<Waiting>(job)) return;
    const bool is_fault = blame != Blame::program;
    const bool awaits_last_words = !is_fault || failure.status == 128 + SIGABRT;
    if (!can_recover(context, job))
        return end_job(context, job, failure.status, failure.cause, SIGTERM, awaits_last_words);
    auto* earlier = std::get_if<Recovering>(&job.phase);
    if (earlier != nullptr && (earlier->outage.is_fault || !is_fault)) return;
    Recovering& recovering = earlier != nullptr ? *earlier : begin_recovering(context, job, failure.cause);
    recovering.outage.failure = failure;
    recovering.outage.is_own_doing = blame != Blame::fault || is_crash(failure.status);
    if (is_fault) declare_fault(context, job, recovering);
    context.send(job.launch.open_nodes, CloseJob{job.id, is_fault ? SIGKILL : SIGTERM, true, awaits_last_words});
}

void review_recovery(Context& context, Job& job, Recovering& recovering) {
    if (job.relations.awaits_blame) return;
    const Outage& outage = recovering.outage;
    const Snapshots snapshots = snapshots_of(context, job);
    // What is being written would take the place of the folder's snapshot under the founders, and is the later one.
    const Restorable from = context.job(job.id).snapshots.restorable();
    const bool reads_memory = from.mark && from.folder.empty();
    if (snapshots.is_suspending() || (outage.is_fault && snapshots.is_writing() && !reads_memory)) return;

    if (const NodeNames& nodes = job.launch.open_nodes; !nodes.empty()) {
        if (!context.due(recovering.deadline)) return;
        return give_up_recovery(context, job, outage,
                                fmt::format("its processes on {} do not end", name_some({nodes.begin(), nodes.end()})));
    }
    if (suspend_after_failure(context, job, outage)) return;
    // An error at a new size or place may be the fault of those.
    if (!outage.is_fault && outage.was_starting && outage.extent != job.history.proven)
        declare_fault(context, job, recovering);
    if (!outage.is_fault) return end_job(context, job, outage.failure.status, outage.failure.cause);
    if (!recovering.awaits_offspring) requeue(context, job, outage);
}

void refuse_start(Context& context, Job& job, const std::string& cause) {
    const auto& outage = std::get<Waiting>(job.phase).outage;
    outage ? give_up_recovery(context, job, *outage, cause) : end_job(context, job, 1, cause);
}

std::vector<int> former_sizes(const Context& context, const Job& job) {
    std::vector<int> sizes = std::get<Waiting>(job.phase).outage->extent.sizes;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const SizeSet& wanted = context.job(job.id).groups[group].wanted;
        sizes[group] = wanted.at_most(sizes[group]).value_or(wanted.min());
    }
    return sizes;
}

void report_recovery(Context& context, Job& job, const Outage& outage) {
    const JobState& state = context.job(job.id);
    const std::optional<SnapshotMark>& mark = outage.from.mark;
    const uint64_t lost = steps_since(job.history, mark);
    std::erase_if(job.history.steps, [&](const auto& entry) { return !mark || entry.first > mark->epoch; });
    if (mark) job.history.steps[mark->epoch] = steps_before(mark->call);
    const Duration pause = context.now() - outage.since;
    context.record(JobRecovered{job.id, state.epoch, state.size(), mark ? mark->number : 0, lost, pause,
                                outage.failure.cause, job.spec.mode == Mode::restart});

    const std::string ranks = counted(state.size(), "rank");
    if (job.spec.mode == Mode::restart)
        return notify(context, job, fmt::format("{} is started again with {}", job.spec.name, ranks));
    std::string origin = mark ? fmt::format("from snapshot {}", mark->number) : "afresh, as there was no snapshot yet";
    if (!outage.from.loss.empty()) origin += fmt::format(" on disk, as {}", outage.from.loss);
    notify(context, job,
           fmt::format("{} goes on with {} {}; {} step{} lost, {} paused", job.spec.name, ranks, origin, lost,
                       lost == 1 ? "" : "s", format_duration(pause)));
}

void note_steps(Job& job, int epoch, uint64_t calls) {
    if (calls > 1 && job.spec.mode != Mode::restart)
        job.history.steps[epoch] = std::max(job.history.steps[epoch], steps_before(calls));
}

void note_proven_extent(const Context& context, Job& job) {
    const JobState& state = context.job(job.id);
    const auto& snapshot = state.snapshots.in_memory;
    if (!snapshot || snapshot->mark.epoch != state.epoch || snapshot->mark.call <= 1) return;
    if (std::exchange(job.history.proven_epoch, state.epoch) != state.epoch)
        job.history.proven = extent_of(job, state.seats);
}

}  // namespace ductile::core
