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

bool Job::takes_snapshots() const {
    return spec_.snapshot_every || !spec_.snapshot_dir.empty() || state().snapshots.in_memory;
}

bool Job::is_on_probation() const {
    if (spec_.mode != Mode::restart) return false;
    if (attempt_ && attempt_->is_committed()) return life_.proven_epoch == state().epoch;
    return context_.now() - epoch_began_ < spec_.resize_timeout && extent_of(state().seats) != life_.proven;
}

bool Job::can_recover() const {
    if (is_interrupted()) return true;
    return (takes_snapshots() || is_on_probation()) && !state().snapshots.is_suspended && !descent_ &&
           !has_foreign_peer_;
}

Extent Job::extent_of(const Seats& seats) const {
    Extent extent{.nodes = nodes_of(seats)};
    for (int group = 0; group < std::ssize(spec_.groups); ++group) extent.sizes.push_back(count_in_group(seats, group));
    return extent;
}

void Job::note_proven_extent() {
    const auto& snapshot = state().snapshots.in_memory;
    if (!snapshot || snapshot->mark.epoch != state().epoch || snapshot->mark.call <= 1) return;
    if (std::exchange(life_.proven_epoch, state().epoch) != state().epoch) life_.proven = extent_of(state().seats);
}

void Job::recover(int status, const std::string& cause) { interrupt(status, cause, true); }

void Job::interrupt(int status, const std::string& cause, bool is_fault) {
    if (closing_ || is_waiting()) return;
    const bool awaits_last_words = !is_fault || status == 128 + SIGABRT;
    if (!can_recover()) return end(status, cause, SIGTERM, awaits_last_words);
    if (is_interrupted() && (outage_->is_fault || !is_fault)) return;
    if (!is_interrupted()) {
        const bool was_starting = outage_ || is_on_probation();
        if (attempt_ && !attempt_->is_committed()) abandon_resize(cause);
        outage_ = Outage{.since = outage_ ? outage_->since : context_.now(),
                         .deadline = context_.after(2 * context_.settings().silence_timeout + dying_time),
                         .extent = extent_of(state().resize ? state().resize->after : state().seats),
                         .was_starting = was_starting};
        snapshots_.interrupt(cause);
    }
    outage_->status = status;
    outage_->cause = cause;
    outage_->is_own_doing = !is_fault || is_crash(status);
    if (is_fault) blame_fault();
    context_.send(open_nodes_, CloseJob{id_, is_fault ? SIGKILL : SIGTERM, true, awaits_last_words});
}

void Job::blame_fault() {
    outage_->is_fault = true;
    awaits_offspring_ = true;
    attempt_.reset();
    context_.record(JobInterrupted{id_, outage_->cause});
}

/// A rank that was killed or lost says nothing against the job's extent, unless that goes on happening.
bool Job::should_fall_back() const {
    if (outage_->extent == life_.proven) return false;
    if (outage_->was_starting && outage_->is_own_doing) return true;
    return life_.barren_recoveries > 1 && (outage_->is_own_doing || life_.barren_recoveries == spec_.max_recoveries);
}

void Job::fall_back() {
    const Extent failed = std::exchange(outage_->extent, life_.proven);
    NodeNames untried = failed.nodes;
    for (const std::string& node : life_.proven.nodes) untried.erase(node);
    avoid(untried);
    if (wish_ && failed.sizes != life_.proven.sizes) refuse_wish(outage_->cause);

    // Or else it would go straight back.
    SizesWanted limited{id_, wanted_sizes(state()), "revert"};
    for (size_t group = 0; group < failed.sizes.size(); ++group) {
        const int size = life_.proven.sizes[group];
        if (size == failed.sizes[group]) continue;
        const SizeSet side =
            size < failed.sizes[group] ? SizeSet::between(1, size) : SizeSet::between(size, SizeSet::max_size);
        SizeSet& wanted = limited.sizes[group];
        wanted = wanted.contains(size) ? wanted.intersect(side) : SizeSet::exactly(size);
    }
    if (limited.sizes != wanted_sizes(state())) context_.record(limited);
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
        // An error at a new size or place may be the fault of those.
        if (!outage_->is_fault && outage_->was_starting && outage_->extent != life_.proven) blame_fault();
        if (!outage_->is_fault) return end(outage_->status, outage_->cause);
        if (!awaits_offspring_) requeue();
        return;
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
    const auto is_avoided = [this](const Seat& seat) { return avoided_.contains(seat.node); };
    for (const bool may_use_avoided : {false, true}) {
        std::vector<int> sizes = former_sizes();
        do {
            if (!has_room(pool, *this, sizes)) continue;
            Seats seats = plan_resize(pool, *this, sizes).newcomers;
            if (may_use_avoided || std::ranges::none_of(seats, is_avoided)) return start(std::move(seats));
        } while (!is_resting() && step_down(sizes, state()));
    }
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
    if (should_fall_back()) fall_back();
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
    std::vector<int> sizes = outage_->extent.sizes;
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
    if (!outage_) {
        life_.proven = extent_of(state().seats);
        return;
    }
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
    if (spec_.mode == Mode::restart) {
        return notify(fmt::format("{} is started again with {}", spec_.name, counted(event.size, "rank")));
    }
    std::string origin = mark ? fmt::format("from snapshot {}", mark->number) : "afresh, as there was no snapshot yet";
    if (!outage.from.loss.empty()) origin += fmt::format(" on disk, as {}", outage.from.loss);
    notify(fmt::format("{} goes on with {} {}; {} step{} lost, {} paused", spec_.name, counted(event.size, "rank"),
                       origin, lost, lost == 1 ? "" : "s", format_duration(event.pause)));
}

}  // namespace ductile::core
