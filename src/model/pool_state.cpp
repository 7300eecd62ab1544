#include "model/pool_state.hpp"

#include <algorithm>
#include <utility>

#include "model/log_events.hpp"

namespace ductile {
namespace {

/// The only way to change a node, as it keeps the pool's sums.
template <class Change>
void change_node(PoolState& pool, const std::string& name, NodeState& node, Change change) {
    const bool was_vacant = node.free_slots() > 0;
    pool.slots -= node.draining ? 0 : node.slots;
    pool.free_slots -= node.free_slots();
    change(node);
    pool.slots += node.draining ? 0 : node.slots;
    pool.free_slots += node.free_slots();
    node.draining ? void(pool.staying.erase(node.order)) : pool.staying.insert(node.order);
    if (was_vacant && node.free_slots() == 0) pool.vacant.erase(name);
    if (!was_vacant && node.free_slots() > 0) pool.vacant.insert(name);
}

template <class Change>
void change_node(PoolState& pool, const std::string& name, Change change) {
    change_node(pool, name, pool.nodes[name], change);
}

void set_draining(PoolState& pool, const std::string& name, bool draining) {
    change_node(pool, name, [draining](NodeState& node) { node.draining = draining; });
}

void take_slots(PoolState& pool, JobState& job, const Seats& seats) {
    for (const std::span<const Seat> neighbours : stretches_of(seats)) {
        for (const Seat& seat : neighbours) {
            job.processes.insert_or_assign(job.processes.end(), seat.member,
                                           ProcessState{.node = seat.node, .gpus = seat.gpus});
        }
        const int slots = job.threads() * static_cast<int>(neighbours.size());
        change_node(pool, neighbours.front().node, [slots](NodeState& node) { node.used += slots; });
    }
}

void free_slots_of(PoolState& pool, const JobState& job, const ProcessState& process) {
    const auto found = pool.nodes.find(process.node);
    if (found == pool.nodes.end() || !process.holds_slot) return;
    change_node(pool, process.node, found->second, [&job](NodeState& node) { node.used -= job.threads(); });
}

/// The log has the others.
void forget_oldest(std::map<JobId, JobState>& jobs) {
    constexpr int kept_ended_jobs = 100;
    const auto has_ended = [](const auto& job) { return job.second.phase == JobPhase::ended; };
    constexpr int64_t kept_seats = 2'000'000;
    int64_t seats = 0;
    for (const auto& job : jobs) seats += has_ended(job) ? job.second.size() : 0;
    for (auto ended = std::ranges::count_if(jobs, has_ended); ended > kept_ended_jobs || seats > kept_seats; --ended) {
        seats -= jobs.extract(std::ranges::find_if(jobs, has_ended)).mapped().size();
    }
}

void fold(PoolState& pool, const PoolStarted& event) { pool = {.name = event.pool, .is_private = event.is_private}; }

void fold(PoolState& pool, const PoolContinued& event) {
    pool = event.state;
    pool.recount();
}

void fold(PoolState& pool, const PoolStopped& /*event*/) { pool.stopped = true; }

void fold(PoolState& pool, const NodeJoined& event) {
    change_node(pool, event.node, [&event](NodeState& node) {
        node = {.slots = event.slots,
                .order = event.order,
                .ticket = event.ticket,
                .memory = event.memory,
                .gpus = event.gpus,
                .hardware = event.hardware};
    });
}

void fold(PoolState& pool, const NodeDraining& event) { set_draining(pool, event.node, true); }

void fold(PoolState& pool, const NodeKept& event) { set_draining(pool, event.node, false); }

void fold(PoolState& pool, const NodeLeft& event) {
    for (auto& [id, job] : pool.jobs) {
        for (const MemberId member : pool.members_on(job, event.node)) job.processes.erase(member);
        if (!job.snapshots.in_memory) continue;
        for (Parcel& parcel : job.snapshots.in_memory->parcels) std::erase(parcel.holders, event.node);
    }
    set_draining(pool, event.node, true);
    pool.nodes.erase(event.node);
}

void fold(PoolState& pool, const JobSubmitted& event) {
    // A program may spawn without end, so its children are remembered only by the log.
    std::erase_if(pool.jobs,
                  [](const auto& job) { return job.second.parent != 0 && job.second.phase == JobPhase::ended; });
    forget_oldest(pool.jobs);
    pool.jobs[event.job] = {.name = event.name,
                            .priority = event.priority,
                            .groups = event.groups,
                            .parent = event.parent,
                            .shape = event.shape,
                            .activation = event.activation,
                            .segment = event.segment};
}

void fold(PoolState& pool, const JobStarted& event) {
    JobState& job = pool.jobs[event.job];
    job.phase = JobPhase::running;
    job.seats = event.seats;
    job.nodes = node_set_of(job.seats);
    take_slots(pool, job, event.seats);
}

void fold(PoolState& pool, const SizesWanted& event) {
    auto& groups = pool.jobs[event.job].groups;
    for (size_t i = 0; i < std::min(groups.size(), event.sizes.size()); ++i) groups[i].wanted = event.sizes[i];
    pool.jobs[event.job].dismissed = event.leavers;
}

void fold(PoolState& pool, const ResizeBegun& event) {
    JobState& job = pool.jobs[event.job];
    job.resize = {.round = event.round,
                  .reason = event.reason,
                  .after = seats_after(job.seats, event.newcomers, event.leavers),
                  .tuning = event.tuning};
    job.resize->nodes = node_set_of(job.resize->after);
    take_slots(pool, job, event.newcomers);
    if (!event.has_trial) return take_slots(pool, job, event.transients);
    for (const Seat& seat : event.transients) {
        job.processes[seat.member] = {.node = seat.node, .holds_slot = false, .gpus = seat.gpus};
    }
}

void fold(PoolState& pool, const ResizeDropped& event) { pool.jobs[event.job].resize.reset(); }

void fold(PoolState& pool, const ResizeCommitted& event) {
    if (auto& resize = pool.jobs[event.job].resize) resize->committed = true;
}

void fold(PoolState& pool, const EpochStarted& event) {
    JobState& job = pool.jobs[event.job];
    job.epoch = event.epoch;
    job.stall.clear();
    if (job.resize) {
        job.seats = std::move(job.resize->after);
        job.nodes = std::move(job.resize->nodes);
        job.tuning = std::move(job.resize->tuning);
    }
    job.resize.reset();
}

void fold(PoolState& pool, const ProcessStarted& event) {
    auto& processes = pool.jobs[event.job].processes;
    const auto process = processes.find(event.member);
    if (process == processes.end()) return;
    process->second.pid = event.pid;
    process->second.binding = event.binding;
}

void fold(PoolState& pool, const ProcessRebound& event) {
    auto& processes = pool.jobs[event.job].processes;
    if (processes.contains(event.member)) processes.at(event.member).binding = event.binding;
}

void fold(PoolState& pool, const ProcessEnded& event) {
    JobState& job = pool.jobs[event.job];
    if (const auto process = job.processes.extract(event.member)) free_slots_of(pool, job, process.mapped());
}

void fold(PoolState& pool, const SpeedMeasured& event) {
    if (event.steps_per_second == 0) return;  // A halt says nothing of what that size can do.
    pool.jobs[event.job].steps_per_second[event.size] = event.steps_per_second;
}

void fold(PoolState& pool, const JobStalled& event) { pool.jobs[event.job].stall = event.behind; }

void fold(PoolState& pool, const JobAdvanced& event) { pool.jobs[event.job].stall.clear(); }

void free_all_slots_of(PoolState& pool, JobState& job) {
    for (const auto& [member, process] : job.processes) free_slots_of(pool, job, process);
    job.processes.clear();
    job.resize.reset();
    job.stall.clear();
}

void fold(PoolState& pool, const JobInterrupted& event) {
    JobState& job = pool.jobs[event.job];
    job.interruption = event.cause;
    job.resize.reset();
}

void fold(PoolState& pool, const JobRequeued& event) {
    JobState& job = pool.jobs[event.job];
    free_all_slots_of(pool, job);
    job.phase = JobPhase::waiting;
    job.epoch = event.epoch;
    job.seats.clear();
    job.nodes = {};
    job.dismissed.clear();
    // The settings have not been tried on the nodes that it gets now.
    job.tuning.clear();
}

void fold(PoolState& pool, const JobRecovered& event) {
    JobState& job = pool.jobs[event.job];
    job.interruption.clear();
    ++job.recoveries;
}

void fold(PoolState& pool, const JobEnded& event) {
    JobState& job = pool.jobs[event.job];
    free_all_slots_of(pool, job);
    job.interruption.clear();
    job.snapshots.in_memory.reset();
    job.phase = JobPhase::ended;
    job.status = event.status;
    job.cause = event.cause;
}

void fold(PoolState& pool, const HelperSubmitted& event) { pool.helpers[event.ticket] = {event.id, event.slots}; }

void fold(PoolState& pool, const HelperWaiting& event) { pool.helpers[event.ticket].reason = event.reason; }

void fold(PoolState& pool, const HelperEnded& event) { pool.helpers.erase(event.ticket); }

void fold(PoolState& pool, const SnapshotBegun& event) { pool.jobs[event.job].snapshots.last_number = event.number; }
void fold(PoolState& pool, const JobSuspended& event) { pool.jobs[event.job].snapshots.is_suspended = true; }

void fold(PoolState& pool, const SnapshotTaken& event) {
    pool.jobs[event.job].snapshots.in_memory = {event.mark, event.parcels};
}

void fold(PoolState& pool, const SnapshotWritten& event) {
    pool.jobs[event.job].snapshots.on_disk = {event.mark, event.folder};
}

void fold(PoolState& pool, const SnapshotMoved& event) {
    auto& snapshot = pool.jobs[event.job].snapshots.in_memory;
    if (!snapshot || snapshot->mark.number != event.number) return;
    if (event.parcel < 0 || event.parcel >= std::ssize(snapshot->parcels)) return;
    snapshot->parcels[static_cast<size_t>(event.parcel)].holders = event.holders;
}

void fold(PoolState& pool, const JobResumed& event) {
    JobState& job = pool.jobs[event.job];
    job.epoch = event.mark.epoch + 1;
    job.snapshots.last_number = event.mark.number;
    if (event.mark.number > 0) job.snapshots.on_disk = {event.mark, event.folder};
}

}  // namespace

bool JobState::is_dismissed(MemberId member) const {
    return std::binary_search(dismissed.begin(), dismissed.end(), member);
}

std::vector<MemberId> PoolState::members_on(const JobState& job, const std::string& node) const {
    // Only trial ranks hold no slot, and their ids are negative.
    const bool is_unused = nodes.contains(node) && nodes.at(node).used == 0;
    const auto end = is_unused ? job.processes.lower_bound(0) : job.processes.end();
    std::vector<MemberId> members;
    for (auto process = job.processes.begin(); process != end; ++process) {
        if (process->second.node == node) members.push_back(process->first);
    }
    return members;
}

void PoolState::recount() {
    staying = {};
    vacant.clear();
    slots = free_slots = 0;
    for (const auto& entry : std::exchange(nodes, {}))
        change_node(*this, entry.first, [&entry](NodeState& node) { node = entry.second; });
    for (auto& [id, job] : jobs) {
        job.nodes = node_set_of(job.seats);
        if (job.resize) job.resize->nodes = node_set_of(job.resize->after);
    }
}

void PoolState::apply(const Packet& event) {
    event.dispatch<PoolStarted, PoolContinued, PoolStopped, NodeJoined, NodeDraining, NodeKept, NodeLeft, JobSubmitted,
                   JobStarted, SizesWanted, ResizeBegun, ResizeDropped, ResizeCommitted, EpochStarted, ProcessStarted,
                   ProcessRebound, ProcessEnded, SpeedMeasured, JobInterrupted, JobRequeued, JobRecovered, JobEnded,
                   HelperSubmitted, HelperWaiting, HelperEnded, SnapshotBegun, SnapshotTaken, SnapshotWritten,
                   SnapshotMoved, JobSuspended, JobResumed, JobStalled, JobAdvanced>(
        [this](const auto& record) { fold(*this, record); });
}

}  // namespace ductile
