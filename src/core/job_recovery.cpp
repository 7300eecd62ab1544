// What a fault means for a job that takes snapshots: a relaunch.
//
// The job is closed on all its nodes as if it had ended. When each has confirmed that or is lost, it waits for slots
// and starts as it did at first. A link keeps its order, so nothing of the old life can follow a node's JobClosed.
//
// Ranks often report an error because a peer has died, and that report may come first. So an error is the program's
// verdict only if the closing finds no rank that had died by itself, and no node that is lost.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/job.hpp"
#include "core/naming.hpp"
#include "core/placement.hpp"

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

uint64_t steps_since(const Life& life, const std::optional<SnapshotMark>& mark) {
    uint64_t total = 0;
    for (const auto& [epoch, steps] : life.steps) {
        if (!mark || epoch > mark->epoch) total += steps;
        if (mark && epoch == mark->epoch) total += steps - std::min(steps, steps_before(mark->call));
    }
    return total;
}

/// A snapshot at a life's very first call holds what the life started from.
bool has_saved_progress(const Life& life, const std::optional<SnapshotMark>& mark) {
    if (!mark || mark->number <= life.snapshots_before) return false;
    return mark->number > life.snapshots_before + 1 || mark->epoch > life.first_epoch || mark->call > 1;
}

/// Gives the largest group that can do with less its next smaller size. False when there is none.
bool step_down(std::vector<int>& sizes, const JobState& job) {
    std::optional<size_t> largest;
    for (size_t group = 0; group < sizes.size(); ++group) {
        if (sizes[group] > job.groups[group].wanted.min() && (!largest || sizes[group] > sizes[*largest]))
            largest = group;
    }
    if (!largest) return false;
    const SizeSet& wanted = job.groups[*largest].wanted;
    sizes[*largest] = wanted.at_most(sizes[*largest] - 1).value_or(wanted.min());
    return true;
}

}  // namespace

bool Job::can_recover() const {
    const bool takes_snapshots = spec_.snapshot_every || !spec_.snapshot_dir.empty() || state().snapshots.in_memory;
    // A snapshot holds nothing of the other jobs with which this one is entangled.
    return takes_snapshots && !state().snapshots.is_suspended && !descent_ && !has_offspring_ && tie_.empty();
}

void Job::recover(int status, const std::string& cause) { interrupt(status, cause, true); }

void Job::interrupt(int status, const std::string& cause, bool is_fault) {
    if (closing_ || is_waiting()) return;
    if (!can_recover()) return end(status, cause);
    if (is_interrupted() && (outage_->is_fault || !is_fault)) return;

    if (!is_interrupted()) {
        if (attempt_ && !attempt_->is_committed()) abandon_resize(cause);
        const Seats& seats = state().resize ? state().resize->after : state().seats;
        Outage outage{.since = outage_ ? outage_->since : context_.now(),
                      .deadline = context_.after(2 * context_.settings().silence_timeout + dying_time)};
        for (int group = 0; group < std::ssize(spec_.groups); ++group) {
            outage.sizes.push_back(count_in_group(seats, group));
        }
        outage_ = std::move(outage);
        snapshots_.interrupt(cause);
        input_.pause();
    }
    outage_->status = status;
    outage_->cause = cause;
    outage_->is_fault = is_fault;
    if (is_fault) {
        attempt_.reset();
        context_.record(JobInterrupted{id_, cause});
    }
    context_.send(open_nodes_, CloseJob{.job = id_, .signal = is_fault ? SIGKILL : SIGTERM, .relaunches = true});
}

void Job::note_steps(int epoch, uint64_t calls) {
    if (calls > 1) life_.steps[epoch] = std::max(life_.steps[epoch], steps_before(calls));
}

void Job::review_outage() {
    if (snapshots_.is_suspending()) return;
    // What is being written would take the place of the folder's snapshot under the founders, and is the later one.
    const Restorable from = state().snapshots.restorable();
    const bool reads_memory = from.mark && from.folder.empty();
    if (outage_->is_fault && is_interrupted() && snapshots_.is_writing() && !reads_memory) return;
    if (is_interrupted() && open_nodes_.empty()) {
        return outage_->is_fault ? requeue() : end(outage_->status, outage_->cause);
    }
    if (is_interrupted() && context_.due(outage_->deadline)) {
        return give_up_recovery(
            fmt::format("its processes on {} do not end", name_some({open_nodes_.begin(), open_nodes_.end()})));
    }
    if (is_relaunching()) relaunch_if_it_fits();
}

/// This goes ahead of the planner, which would give the slots to others. Where nothing fits it waits as a new job does.
void Job::relaunch_if_it_fits() {
    const Restorable from = state().snapshots.restorable();
    if (!from.mark && !from.loss.empty()) return give_up_recovery(from.loss);

    const PoolState& pool = context_.state();
    if (capacity_for(pool, *this) == 0) return;
    std::vector<int> sizes = former_sizes();
    do {
        if (has_room(pool, *this, sizes)) return start(plan_resize(pool, *this, sizes).newcomers);
    } while (!is_resting() && step_down(sizes, state()));
}

void Job::give_up_recovery(const std::string& reason) {
    const Outage outage = *std::exchange(outage_, std::nullopt);
    if (!outage.is_fault) return end(outage.status, outage.cause);
    std::string cause = fmt::format("{}; cannot recover: {}", outage.cause, reason);
    if (const auto& saved = state().snapshots.on_disk) {
        cause += fmt::format("; snapshot {} is in {} for --resume", saved->mark.number, saved->folder);
    }
    end(outage.status, cause);
}

void Job::requeue() {
    const Restorable from = state().snapshots.restorable();
    if (!from.mark && !from.loss.empty()) return give_up_recovery(from.loss);
    if (spec_.max_recoveries == 0) return give_up_recovery("--max-recoveries is 0");
    if (has_saved_progress(life_, from.mark)) life_.barren_recoveries = 0;
    if (life_.barren_recoveries++ >= spec_.max_recoveries) {
        return give_up_recovery(
            fmt::format("it has been started again {} without getting to a new snapshot (--max-recoveries)",
                        counted(spec_.max_recoveries, "time")));
    }
    if (is_crash(outage_->status) && ++life_.crashes > crashes_per_recovery * spec_.max_recoveries) {
        return give_up_recovery(fmt::format("it has crashed {} times in all (--max-recoveries)", life_.crashes));
    }
    forget_processes();
    outage_->step = Outage::Step::waiting;
    submitted_ = context_.now();
    const bool has_queue = !context_.settings().queue.scheduler.empty();
    rest_until_ = context_.after(has_queue ? std::min(spec_.resize_timeout, spec_.queue_timeout) : Duration());
    context_.record(JobRequeued{id_, state().epoch + 1});
    notify(fmt::format("{}: {}; recovering", spec_.name, outage_->cause));
    relaunch_if_it_fits();
}

void Job::forget_processes() {
    fences_.clear();
    listeners_.clear();
    before_first_epoch_.clear();
    members_in_mpi_ = 0;
    exited_without_mpi_.clear();
    left_.clear();
    lingering_.clear();
    winding_down_ = false;
    finalizing_.clear();
    finalized_.clear();
    leavers_watchdog_.reset();
    status_ = 0;
    cause_.clear();
    watchdog_.reset();
}

std::vector<int> Job::former_sizes() const {
    std::vector<int> sizes = outage_->sizes;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const SizeSet& wanted = state().groups[group].wanted;
        sizes[group] = wanted.at_most(sizes[group]).value_or(wanted.min());
    }
    return sizes;
}

void Job::begin_life() {
    epoch_began_ = context_.now();
    life_.first_epoch = state().epoch;
    life_.snapshots_before = state().snapshots.last_number;
    if (!outage_) return;
    stop_resting();
    outage_->step = Outage::Step::starting;
    outage_->from = state().snapshots.restorable();
}

void Job::report_recovery() {
    const Outage outage = *std::exchange(outage_, std::nullopt);
    const std::optional<SnapshotMark>& mark = outage.from.mark;
    const uint64_t lost = steps_since(life_, mark);
    std::erase_if(life_.steps, [&](const auto& entry) { return !mark || entry.first > mark->epoch; });
    if (mark) life_.steps[mark->epoch] = steps_before(mark->call);

    const JobRecovered event{.job = id_,
                             .epoch = state().epoch,
                             .size = state().size(),
                             .snapshot = mark ? mark->number : 0,
                             .steps_lost = lost,
                             .pause = context_.now() - outage.since,
                             .cause = outage.cause};
    context_.record(event);
    std::string origin = mark ? fmt::format("from snapshot {}", mark->number) : "afresh, as there was no snapshot yet";
    if (!outage.from.loss.empty()) origin += fmt::format(" on disk, as {}", outage.from.loss);
    notify(fmt::format("{} goes on with {} {}; {} step{} lost, {} paused", spec_.name, counted(event.size, "rank"),
                       origin, lost, lost == 1 ? "" : "s", format_duration(event.pause)));
}

}  // namespace ductile::core
