#include "core/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/job/dispatch.hpp"
#include "core/job/ending.hpp"
#include "core/job/size_requests.hpp"
#include "core/job/stacks.hpp"
#include "core/job/start.hpp"
#include "core/job/suspension.hpp"
#include "core/queue/queue.hpp"
#include "core/scheduling/planner.hpp"
#include "core/spawn/dynamic_processes.hpp"
#include "core/state/checkpoint_codec.hpp"
#include "core/state/naming.hpp"
#include "core/tuning/tuner.hpp"
#include "model/log_events.hpp"
#include "protocol/coupling_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::core {
namespace {

/// An error in one job's affairs ends that job, and not its agent's link or the pool.
template <class Work>
void confine_to(Context& context, Job& job, Work work) {
    try {
        work();
    } catch (const std::exception& error) {
        end_job(context, job, 1, fmt::format("the coordinator cannot serve it: {}", error.what()));
    }
}

[[noreturn]] void reject(const Packet& packet) { throw Error(fmt::format("misplaced message '{}'", packet.kind())); }

void end_unless_saved(Context& context, Job& job, int signal, const std::string& cause) {
    job.spec.snapshot_dir.empty() ? end_after_peers(context, job, {signal, cause})
                                  : suspend_or_end(context, job, cause);
}

PoolState phases_of(const PoolState& pool) {
    PoolState brief{.name = pool.name, .is_private = pool.is_private};
    for (const auto& [id, job] : pool.jobs) brief.jobs[id].phase = job.phase;
    return brief;
}

/// All that a coordinator knows. It is plain data, so a checkpoint needs no list of it.
struct CoordinatorState {
    Context::State context;
    Jobs jobs;
    JobId last_job = 0;
    Nodes::State nodes;
    Drains::State drains;
    Offers::State offers;
    Planner::State planner;
    Queue::State queue;
    Tuner::State tuner;
    DynamicProcesses::State dynamic_processes;
    bool is_stopping = false;
    std::vector<LinkId> stoppers;
};

}  // namespace

/// The parts have no state of their own. This hands each message to the one that it concerns, and stops the pool in
/// order.
struct Coordinator::Parts {
    explicit Parts(PoolSettings settings) : context(std::move(settings), state.context) {}

    CoordinatorState state;
    Context context;
    Jobs& jobs = state.jobs;
    Nodes nodes{context, jobs, state.nodes};
    Drains drains{context, jobs, nodes, state.drains};
    Offers offers{context, jobs, state.offers};
    Planner planner{context, jobs, nodes, drains, offers, state.planner};
    Queue queue{context, jobs, nodes, drains, state.queue};
    Tuner tuner{context, jobs, state.tuner};
    DynamicProcesses dynamic_processes{context, jobs, state.last_job, nodes, state.dynamic_processes};

    void from_shell(const Packet& packet) {
        if (queue.receive(packet)) return;
        if (const auto ended = packet.as<LaunchEnded>()) return nodes.receive(*ended);
        if (const auto resumed = packet.as<PoolResumed>()) {
            for (auto& [id, job] : jobs) {
                make_up_for(job, resumed->absence, resumed->restarted);
                // Its ranks may have been held up too.
                job.measurements.stall_detector.excused = context.now();
            }
            queue.make_up_for(resumed->absence, resumed->restarted);
            dynamic_processes.note_return();
            return context.record(*resumed);
        }
        if (const auto refused = packet.as<ConnectionRefused>()) {
            return context.record(NodeRefused{refused->peer, refused->cause});
        }
        reject(packet);
    }

    void from_agent(const std::string& node, const Packet& packet) {
        if (const auto evicted = packet.as<NodeEvicted>()) {
            drains.begin(node, evicted->cause, context.settings().eviction_time, true);
            queue.heed_warning(node);
            return;
        }
        if (dynamic_processes.receive(node, packet)) return;
        // All other messages of an agent begin with the id of a job, which may have ended meanwhile.
        const auto job = jobs.find(job_of(packet));
        if (job == jobs.end()) return;
        bool is_understood = true;
        confine_to(context, job->second, [&] {
            if (tuner.overhear(job->second, packet)) return;
            if (const auto bid = packet.as<GroupBids>()) {
                return queue.receive(job->second, *bid) ? void() : offers.receive(job->second, *bid);
            }
            is_understood = receive_from_agent(context, job->second, node, packet);
        });
        if (!is_understood) reject(packet);
    }

    void from_agents(const NodeSet& from, const Packet& packet) {
        const auto job = jobs.find(job_of(packet));
        if (job == jobs.end()) return;
        bool is_understood = true;
        confine_to(context, job->second, [&] { is_understood = receive_answer(context, job->second, from, packet); });
        if (!is_understood) reject(packet);
    }

    void from_stranger(LinkId link, const Packet& packet) {
        if (const auto hello = packet.as<AgentHello>()) return queue.admit(link, *hello);
        if (const auto prepared = packet.as<NodePrepared>()) return nodes.receive(link, *prepared);
        const bool is_request =
            packet.dispatch<Submit, Resize, Tune, Cancel, SuspendJob, GetStacks, GetStatus, AddNodes, RemoveNode,
                            StopPool, ExpectJobs, JobWithheld>([&](const auto& request) {
                try {
                    serve(link, request);
                } catch (const InputError& error) {
                    context.finish(link, 2, error.what());
                } catch (const Error& error) {
                    context.finish(link, 1, error.what());
                }
            });
        // These can cross the Done that ended their job.
        if (is_request || packet.is<Input>() || packet.is<OutputWritten>() || packet.is<SignalJob>()) return;
        reject(packet);
    }

    Job* job_of_client(LinkId link) {
        const auto found = std::ranges::find_if(jobs, [link](const auto& job) { return job.second.client == link; });
        return found == jobs.end() ? nullptr : &found->second;
    }

    Job& job_named(const std::string& name) {
        for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
            if (job->second.spec.name == name) return job->second;
        }
        throw InputError(fmt::format("no job named '{}' runs in pool {}", name, context.pool().name));
    }

    void serve(LinkId link, const Submit& submit) {
        refuse_if_stopping();
        const PoolState& pool = context.pool();
        if (pool.is_private && state.last_job > 0) {
            throw InputError(fmt::format("pool {} belongs to one job; share one from `ductile pool start`", pool.name));
        }
        // A job whose `ductile run` was killed may take a while to end. Its name is free once it closes.
        const auto holds_name = [&](const auto& job) {
            return job.second.spec.name == submit.spec.name && !is_in<Closing>(job.second);
        };
        if (std::ranges::any_of(jobs, holds_name)) {
            throw InputError(fmt::format("a job named '{}' runs in pool {} already", submit.spec.name, pool.name));
        }
        const JobId id = ++state.last_job;
        planner.note_submission(submit.spec.name);
        dynamic_processes.ended_peers().expect(submit.spec.name);
        context.touch();
        jobs.emplace(id, submit_job(context, id, submit.spec, link));
    }

    void serve(LinkId link, const ExpectJobs& expect) {
        planner.expect(expect.names, expect.slots);
        for (const std::string& name : expect.names) dynamic_processes.ended_peers().expect(name);
        context.finish(link, 0);
    }

    void serve(LinkId link, const JobWithheld& withheld) {
        planner.note_submission(withheld.name.full);
        dynamic_processes.ended_peers().receive(withheld);
        context.touch();
        context.finish(link, 0);
    }

    void serve(LinkId link, const Resize& resize) {
        const auto waiter = resize.wait ? std::optional(link) : std::nullopt;
        request_sizes(context, job_named(resize.job), resize, waiter);
        if (!waiter) context.finish(link, 0);
    }

    void serve(LinkId link, const Tune& tune) { tuner.request(job_named(tune.job), tune, link); }

    void serve(LinkId link, const Cancel& cancel) { cancel_job(context, job_named(cancel.job), link, cancel.signal); }

    void serve(LinkId link, const SuspendJob& suspend) { suspend_job(context, job_named(suspend.job), suspend, link); }

    void serve(LinkId link, const GetStacks& request) { begin_survey(context, job_named(request.job), link); }

    void serve(LinkId link, const GetStatus& request) {
        context.send(link, request.phases_only ? Packet(phases_of(context.pool())) : Packet(context.pool()));
        context.finish(link, 0);
    }

    void serve(LinkId link, const AddNodes& add) {
        refuse_if_stopping();
        nodes.add(add.hosts, link);
    }

    void serve(LinkId link, const RemoveNode& remove) { drains.remove(remove, link); }

    void serve(LinkId link, const StopPool& stop) {
        if (!jobs.empty() && !stop.force) {
            std::vector<std::string> names;
            for (const auto& [id, job] : jobs) names.push_back(job.spec.name);
            throw Error(fmt::format("cannot stop pool {}: it runs {}; cancel first, or pass --force",
                                    context.pool().name, name_some(names)));
        }
        state.stoppers.push_back(link);
        begin_stopping();
    }

    void refuse_if_stopping() const {
        if (state.is_stopping) throw Error(fmt::format("pool {} is stopping", context.pool().name));
    }

    void begin_stopping() {
        state.is_stopping = true;
        context.touch();
        for (auto& [id, job] : jobs) end_unless_saved(context, job, SIGTERM, "its pool was stopped");
        nodes.close_doors();
    }

    void review_stopping() {
        const PoolState& pool = context.pool();
        if (pool.is_private && !state.is_stopping) {
            if (const std::string failure = nodes.first_hosts_failure(); !failure.empty()) {
                for (auto& [id, job] : jobs) end_job(context, job, 1, failure);
            }
            if (state.last_job > 0 && jobs.empty()) begin_stopping();
        }
        if (!state.is_stopping || !jobs.empty() || pool.stopped) return;
        while (!pool.nodes.empty()) nodes.dismiss(std::string(pool.nodes.begin()->first), "the pool stopped");
        nodes.review();
        drains.review();
        const std::optional<std::string> leftovers = queue.wind_up();
        if (!leftovers) return;
        // `ductile run` has had its answer by now, and looks for this just before the end of the log.
        if (!leftovers->empty()) context.record(QueueFailed{*leftovers});
        context.record(PoolStopped{});
        for (const LinkId link : state.stoppers) context.finish(link, leftovers->empty() ? 0 : 1, *leftovers);
        context.send(shell_link, Exit{});
    }

    void review() {
        while (context.begin_review()) {
            nodes.review();
            for (auto& entry : jobs) {
                confine_to(context, entry.second, [this, &job = entry.second] {
                    review_job(context, job);
                    if (is_relaunching(job)) relaunch_if_it_fits(context, job);
                });
            }
            tuner.review();
            dynamic_processes.review();
            std::erase_if(jobs, [this](const auto& job) {
                return is_in<Closing>(job.second) && context.job(job.first).phase == JobPhase::ended;
            });
            drains.review();
            review_stopping();
            queue.review();
            planner.review();
        }
    }
};

Coordinator::Coordinator(PoolSettings settings) : parts_(std::make_unique<Parts>(std::move(settings))) {}

Coordinator::~Coordinator() = default;

Actions Coordinator::start(Time now) {
    Context& context = parts_->context;
    context.set_time(now);
    context.record(PoolStarted{.pool = context.settings().name, .is_private = context.settings().is_private});
    parts_->nodes.launch_first_hosts();
    return parts_->context.take_actions();
}

Actions Coordinator::receive(LinkId from, const Packet& packet, Time now) {
    parts_->context.set_time(now);
    if (state().stopped) {
        const std::string cause = fmt::format("pool {} has stopped", state().name);
        if (packet.is<AgentHello>()) {
            parts_->context.send(from, Dismiss{cause});
        } else if (from != shell_link) {
            parts_->context.finish(from, 1, cause);
        }
        return parts_->context.take_actions();
    }
    if (from == shell_link) {
        parts_->from_shell(packet);
    } else if (const std::string* node = parts_->nodes.node_at(from)) {
        parts_->from_agent(*node, packet);
    } else if (Job* job = parts_->job_of_client(from)) {
        if (!receive_from_client(parts_->context, *job, packet)) reject(packet);
    } else {
        parts_->from_stranger(from, packet);
    }
    return parts_->context.take_actions();
}

Actions Coordinator::receive_merged(const NodeSet& from, const Packet& packet, Time now) {
    parts_->context.set_time(now);
    parts_->from_agents(from, packet);
    return parts_->context.take_actions();
}

Actions Coordinator::link_closed(LinkId link, const std::string& cause, Time now) {
    parts_->context.set_time(now);
    parts_->nodes.link_closed(link, cause);
    for (auto& [id, job] : parts_->jobs) {
        if (job.client == link) end_unless_saved(parts_->context, job, SIGHUP, "its `ductile run` has gone");
    }
    return parts_->context.take_actions();
}

Actions Coordinator::tick(Time now) {
    parts_->context.set_time(now);
    parts_->review();
    return parts_->context.take_actions();
}

std::optional<Time> Coordinator::next_deadline() const { return parts_->context.next_review(); }

const PoolState& Coordinator::state() const { return parts_->context.pool(); }

std::string Coordinator::checkpoint() const {
    std::string bytes;
    checkpoint::save(bytes, parts_->state);
    return bytes;
}

void Coordinator::restore(std::string_view checkpoint) {
    parts_->state = checkpoint::load<CoordinatorState>(checkpoint);
    if (!checkpoint.empty()) binary::throw_garbled();
    parts_->state.context.pool.recount();
}

}  // namespace ductile::core
