#pragma once

#include <string>
#include <vector>

#include "core/kin.hpp"
#include "core/planner.hpp"
#include "core/queue.hpp"
#include "core/tuner.hpp"

namespace ductile::core {

/// Hands each message to the part that it concerns, and stops the pool in order.
struct Coordinator::Parts {
    Context context;
    Jobs jobs;
    Nodes nodes{context, jobs};
    Drains drains{context, jobs, nodes};
    Offers offers{context, jobs};
    Planner planner{context, jobs, nodes, drains, offers};
    Queue queue{context, jobs, nodes, drains};
    Tuner tuner{context};
    JobId last_job = 0;
    Kin kin{context, jobs, last_job, nodes};
    bool stopping = false;
    std::vector<LinkId> stoppers;

    void from_shell(const Packet& packet);
    void from_agent(const std::string& node, const Packet& packet);
    void from_stranger(LinkId link, const Packet& packet);
    Job* job_of_client(LinkId link);
    Job& job_named(const std::string& name);

    void serve(LinkId link, const Submit& submit);
    void serve(LinkId link, const Resize& resize);
    void serve(LinkId link, const Tune& tune) { tuner.request(job_named(tune.job), tune, link); }
    void serve(LinkId link, const Cancel& cancel) { job_named(cancel.job).cancel(link, cancel.signal); }
    void serve(LinkId link, const SuspendJob& suspend) { job_named(suspend.job).suspend(suspend, link); }
    void serve(LinkId link, const GetStatus& request);
    void serve(LinkId link, const AddNodes& add);
    void serve(LinkId link, const RemoveNode& remove) { drains.remove(remove, link); }
    void serve(LinkId link, const StopPool& stop);

    void refuse_if_stopping() const;
    void begin_stopping();
    void review_stopping();
    Actions conclude();

    DUCTILE_KEEPS(nodes, drains, offers, planner, queue, tuner, last_job, kin, stopping, stoppers, context)
};

}  // namespace ductile::core
