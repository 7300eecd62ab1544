#include "core/job/dispatch.hpp"

#include <fmt/core.h>

#include "core/job/bindings.hpp"
#include "core/job/ending.hpp"
#include "core/job/hangs.hpp"
#include "core/job/measuring.hpp"
#include "core/job/members.hpp"
#include "core/job/plain_processes.hpp"
#include "core/job/recovery.hpp"
#include "core/job/resizing.hpp"
#include "core/job/restarts.hpp"
#include "core/job/size_requests.hpp"
#include "core/job/stacks.hpp"
#include "core/job/start.hpp"
#include "core/job/streams.hpp"
#include "core/job/suspension.hpp"

namespace ductile::core {
namespace {

struct AgentsReport {
    Context& context;
    Job& job;
    const std::string& node;

    void operator()(const MemberFailed& failed) const { member_failed(context, job, failed); }
    void operator()(const Inspection& inspection) const { receive_inspection(context, job, node, inspection); }
    void operator()(const SizesRequested& requested) const { request_sizes(context, job, requested); }
    void operator()(const StacksTaken& taken) const { receive_stacks(context, job, node, taken); }
    void operator()(const StepsCounted& counted) const { count_steps(context, job, counted); }

    void operator()(const SnapshotWritten& later) const {
        auto* starting = std::get_if<Starting>(&job.phase);
        if (starting == nullptr || !starting->outage) return;
        context.record(later);
        starting->outage->from.mark = later.mark;
    }

    /// What is known about a job's files has to outlast the nodes that have learnt it, and all its nodes know the same.
    void operator()(const FilesSeen& seen) const {
        FilesSeen news{.job = job.id};
        for (const auto& [path, facts] : seen.files) {
            if (job.files[path].learn(facts)) news.files[path] = job.files[path];
        }
        if (!news.files.empty()) context.send(job.launch.open_nodes, news);
    }
    void operator()(const MemberWarned& warned) const {
        if (job.warned_topics.insert(warned.topic).second)
            notify(context, job, fmt::format("{}: warning: {}", job.spec.name, warned.text));
    }
    void operator()(const PlainProgramSeen& /*seen*/) const {
        job.is_plain_program = true;
        context.touch();
    }
    void operator()(const GroupListens& listening) const {
        if (listening.group >= 0 && listening.group < std::ssize(job.spec.groups))
            job.launch.listeners.insert(listening.group);
        context.touch();
    }
    void operator()(const JobClosed& /*closed*/) const {
        if (job.launch.open_nodes.erase(node) == 1) context.touch();
    }
    void operator()(const JobDropped& dropped) const {
        end_job(context, job, 1, fmt::format("the agent of {} cannot serve it: {}", node, dropped.cause));
    }
};

void receive_reports(Context& context, Job& job, const MemberReports& reports) {
    note_started(context, job, reports.started);
    if (!reports.running.empty() && is_in<Starting>(job)) founders_run(context, job, reports);
    if (!reports.running.empty() && is_in<Resizing>(job)) members_have_crossed(context, job, reports);
    for (const MemberReached& one : reports.reached) member_reached(context, job, one);
    for (const MemberExited& one : reports.exited) member_exited(context, job, one);
    note_rebound(context, job, reports.rebound);
}

void receive_agreement(Context& context, Job& job, const NodeSet& from, const Packet& packet) {
    if (job.snapshots.round || job.launch.run.last_stop) {
        const auto held = packet.as<Held>();
        for (const std::string& node : context.names_of(from)) {
            if (!snapshots_of(context, job).receive(node, packet) && held) receive_held(context, job, node, *held);
        }
    }
    follow_agreement(context, job, from, packet);
}

}  // namespace

bool receive_answer(Context& context, Job& job, const NodeSet& from, const Packet& packet) {
    if (const auto reports = packet.as<MemberReports>()) {
        receive_reports(context, job, *reports);
    } else if (const auto part = packet.as<FenceData>()) {
        join_fence(context, job, from, *part);
    } else if (packet.is<Held>() || packet.is<Arrived>() || packet.is<Vetted>()) {
        receive_agreement(context, job, from, packet);
    } else {
        return false;
    }
    return true;
}

bool receive_from_agent(Context& context, Job& job, const std::string& node, const Packet& packet) {
    if (receive_answer(context, job, {context.id_of(node)}, packet)) return true;
    // With the last of these, all nodes have told of their ranks' files.
    if (job.snapshots.round && job.snapshots.round->awaited.size() == 1 && packet.is<NodeSaved>()) {
        auto& notes = job.snapshots.round->plan.seal.manifest.notes;
        notes["files"] = describe_outputs(job.files);
        if (notes["files"].empty()) notes.erase("files");
    }
    if (relay_from_agent(context, job, node, packet) || snapshots_of(context, job).receive(node, packet)) return true;
    return packet.dispatch<MemberFailed, SnapshotWritten, Inspection, SizesRequested, StepsCounted, StacksTaken,
                           FilesSeen, MemberWarned, PlainProgramSeen, GroupListens, JobClosed, JobDropped>(
        AgentsReport{context, job, node});
}

bool receive_from_client(Context& context, Job& job, const Packet& packet) {
    if (const auto signal = packet.as<SignalJob>()) {
        context.send(context.job(job.id).nodes, SignalJob{job.id, signal->signal});
    } else if (const auto request = packet.as<Cancel>()) {
        const bool is_warning = request->signal == SIGTERM || request->signal == SIGHUP;
        is_warning ? end_after_peers(context, job, {request->signal})
                   : cancel_job(context, job, std::nullopt, request->signal);
    } else if (const auto warning = packet.as<SuspendJob>()) {
        suspend_or_end(context, job, warning->reason);
    } else {
        return relay_from_client(context, packet);
    }
    return true;
}

void review_job(Context& context, Job& job) {
    review_wall_time(context, job);
    review_plain_processes(context, job);
    review_snapshots(context, job);
    note_proven_extent(context, job);
    review_surveys(context, job);
    if (auto* closing = std::get_if<Closing>(&job.phase)) return review_closing(context, job, *closing);
    if (auto* recovering = std::get_if<Recovering>(&job.phase)) return review_recovery(context, job, *recovering);
    if (is_in<Waiting>(job)) return;
    if (context.job(job.id).processes.empty()) return finish_job(context, job);
    review_deadlines(context, job);
    if (is_dying(job)) return;
    review_resize(context, job);
    review_request(context, job);
    review_speed(context, job);
    review_hang(context, job);
}

void make_up_for(Job& job, Duration absence, bool was_dead) {
    job.started -= absence;
    if (job.wall_deadline && was_dead) *job.wall_deadline -= absence;
}

}  // namespace ductile::core
