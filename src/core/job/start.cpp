#include "core/job/start.hpp"

#include <algorithm>
#include <utility>

#include "core/job/measuring.hpp"
#include "core/job/plain_processes.hpp"
#include "core/job/recovery.hpp"
#include "core/job/restarts.hpp"
#include "core/job/size_request.hpp"
#include "core/job/streams.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {
namespace {

/// Unless the user has said: the slots that its family has, and those that are free. A child's is never less than its
/// parent's, though its siblings take slots.
int universe_of(const PoolState& pool, const Job& job) {
    if (job.spec.universe > 0) return job.spec.universe;
    int universe = pool.free_slots / job.geometry.threads;
    for (JobId above = pool.jobs.at(job.id).parent; pool.jobs.contains(above); above = pool.jobs.at(above).parent) {
        universe += static_cast<int>(pool.jobs.at(above).processes.size());
    }
    return pool.jobs.at(job.id).parent == 0 ? universe : std::max(universe, job.launch.universe);
}

Segment segment_of(const JobSpec& spec) {
    Segment segment{spec.simulation, spec.batch_job};
    for (const GroupSpec& group : spec.groups) segment.commands.push_back(group.command);
    return segment;
}

void keep_size(Context& context, const Job& job) {
    const JobState& state = context.job(job.id);
    SizesWanted kept{.job = job.id, .by = "start"};
    for (const int size : state.group_sizes()) kept.sizes.push_back(SizeSet::exactly(size));
    if (kept.sizes != wanted_sizes(state)) context.record(kept);
}

void hold_slots(Context& context, Job& job, Seats seats) {
    for (Seat& seat : seats) {
        job.launch.members.insert(seat.member = job.next_member++);
        seat.node_id = context.id_of(seat.node);
    }
    job.phase = Holding{};
    context.record(JobStarted{job.id, seats});
}

}  // namespace

Job submit_job(Context& context, JobId id, JobSpec spec, LinkId client, Origin origin) {
    const Geometry geometry = geometry_of(spec);
    if (geometry.threads > 1) spec.shape.threads = geometry.threads;
    Job job{id, std::move(spec), geometry, client, std::move(origin), context.now()};
    const Lineage* lineage = lineage_of(job);
    const JobSubmitted event{id,
                             job.spec.name,
                             job.spec.priority,
                             summarise_groups(job.spec, geometry),
                             lineage != nullptr ? lineage->parent : 0,
                             job.spec.shape,
                             job.spec.activation,
                             lineage == nullptr ? segment_of(job.spec) : Segment()};
    context.record(event);
    if (lineage == nullptr) context.send(client, event);
    if (const auto& resume = job.spec.resume) {
        context.record(JobResumed{id, resume->mark, resume->folder});
        job.next_member = resume->next_member;
    }
    return job;
}

void start_job(Context& context, Job& job, Seats seats) {
    if (std::holds_alternative<Reservation>(job.origin)) return hold_slots(context, job, std::move(seats));
    const JobState& state = context.job(job.id);
    Starting starting{std::get<Waiting>(job.phase).outage};
    if (!starting.outage) job.started = context.now();
    job.launch = {state.epoch, state.snapshots.last_number, universe_of(context.pool(), job), context.now()};
    open_on(context, job, seats);
    index_plain_processes(context, job, seats, {});
    starting.before_first_epoch = job.launch.members = members_of(seats);
    // The seats are gone before the state makes its own, as each copy of a large world counts.
    const Packet started = JobStarted{job.id, std::exchange(seats, {})};
    context.record(started);
    if (lineage_of(job) == nullptr) context.send(job.client, JobStarted{.job = job.id});
    if (job.spec.keep_size) keep_size(context, job);

    const Restorable from = state.snapshots.restorable();
    snapshots_of(context, job).restore_on(state.seats);
    if (from.mark) rewind_input(context, job, *from.mark);
    StartMembers order{.job = job.id, .seats = state.seats, .input_prologue = job.input_prologue.value_or(0)};
    if (starting.outage) {
        starting.outage->from = from;
        // After a start that has failed by itself, nothing is repeated.
        if (!starting.outage->was_starting || !starting.outage->is_own_doing)
            context.send(job.client, StepsRepeated{job.id});
        job.backoff.rest_until = context.now();
        order.new_nodes = nodes_beyond(job.history.proven.nodes, order.seats);
    } else {
        job.history.proven = extent_of(job, order.seats);
        recall_restarts(job);
    }
    order.restart = job.history.restarts.next;
    job.phase = std::move(starting);
    context.send(state.nodes, order);
}

void open_on(Context& context, Job& job, Seats& seats) {
    NodeNames fresh;
    for (const Seat* previous = nullptr; Seat & seat : seats) {
        const bool is_neighbour = previous != nullptr && previous->node == seat.node;
        seat.member = job.next_member++;
        seat.node_id = is_neighbour ? previous->node_id : context.id_of(seat.node);
        if (!is_neighbour && job.launch.open_nodes.insert(seat.node).second) fresh.insert(seat.node);
        previous = &seat;
    }
    const Duration clock = context.now() - job.started + (job.spec.resume ? job.spec.resume->mark.time : Duration());
    OpenJob opening{job.id, job.spec, clock, job.launch.universe, context.job(job.id).epoch};
    if (const auto* spawned = std::get_if<SpawnOrigin>(&job.origin)) opening.birth = spawned->birth;
    context.send(fresh, opening);
    if (!job.files.empty()) context.send(fresh, FilesSeen{job.id, job.files});
}

void founders_run(Context& context, Job& job, const MemberReports& reports) {
    auto& starting = std::get<Starting>(job.phase);
    // A program that opens an MPI session before ductile_init has looked plain so far.
    if (job.spec.mode == Mode::handover) job.is_plain_program = false;
    starting.before_first_epoch -= reports.running;
    if (!starting.before_first_epoch.empty()) return;
    const JobState& state = context.job(job.id);
    context.record(EpochStarted{.job = job.id, .name = job.spec.name, .epoch = state.epoch, .size = state.size()});
    if (starting.outage) report_recovery(context, job, *starting.outage);
    job.phase = Running{};
    job.launch.epoch_began = context.now();
    begin_measuring(context, job, {}, false);
}

}  // namespace ductile::core
