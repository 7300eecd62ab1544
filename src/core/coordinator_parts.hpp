#pragma once

#include "core/coordinator.hpp"
#include "core/queue/queue.hpp"
#include "core/scheduling/planner.hpp"
#include "core/spawn/dynamic_processes.hpp"
#include "core/tuning/tuner.hpp"

namespace ductile::core {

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

    void from_shell(const Packet& packet);
    void from_agent(const std::string& node, const Packet& packet);
    void from_stranger(LinkId link, const Packet& packet);
    Job* job_of_client(LinkId link);
    Job& job_named(const std::string& name);

    void serve(LinkId link, const Submit& submit);
    void serve(LinkId link, const Resize& resize);
    void serve(LinkId link, const Tune& tune) { tuner.request(job_named(tune.job), tune, link); }
    void serve(LinkId link, const Cancel& cancel);
    void serve(LinkId link, const SuspendJob& suspend);
    void serve(LinkId link, const GetStatus& request);
    void serve(LinkId link, const AddNodes& add);
    void serve(LinkId link, const RemoveNode& remove) { drains.remove(remove, link); }
    void serve(LinkId link, const StopPool& stop);

    void refuse_if_stopping() const;
    void begin_stopping();
    void review_stopping();
    void review();
};

}  // namespace ductile::core
