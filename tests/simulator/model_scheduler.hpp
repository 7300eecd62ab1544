#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model_agent.hpp"
#include "protocol/queue_messages.hpp"

namespace ductile::sim {

/// What a scenario can set of a cluster, at any time.
struct Cluster {
    int slots = 0;                      ///< Those that helper jobs can have, all on one node.
    int waiting = 0;                    ///< Slots that other jobs wait for.
    std::optional<Duration> time_left;  ///< Of the coordinator's own batch job.
    std::vector<std::string> failing;   ///< Kinds of orders that fail,
    std::vector<std::string> lying;     ///< and of those that are carried out but seem to fail.
    int blank_lists = 0;                ///< So many lists come back empty.
    bool crashes = false;               ///< Helper jobs end as they start.
    std::vector<std::string> hosts;     ///< A helper job gets the first that its terms allow; without any, its own.
    bool ignores_terms = false;
    DUCTILE_RECORD("cluster", slots, waiting, time_left, failing, lying, blank_lists, crashes, hosts, ignores_terms)
};

/// A batch scheduler together with the shell that runs its commands. Job 7's agent is the node `h7`.
class ModelScheduler {
public:
    using Join = std::function<ModelAgent&(const AgentHello&)>;

    ModelScheduler(Network& network, Join join) : network_(network), join_(std::move(join)) {}

    Cluster& cluster() { return cluster_; }
    /// False for an order that is not about the queue.
    bool obey(const Packet& order);
    /// Starts the jobs that fit.
    void dispatch();
    bool holds_jobs();

private:
    struct Job {
        SubmitHelper order;
        BatchPhase phase = BatchPhase::pending;
        ModelAgent* agent = nullptr;
    };

    AllocationDescribed carry_out(const DescribeAllocation& order) const;
    SubmitAnswered carry_out(const SubmitHelper& order);
    HelpersListed carry_out(const ListHelpers& order);
    CancelAnswered carry_out(const CancelHelpers& order);
    ClusterSurveyed carry_out(const SurveyCluster& order);
    static ShrinkAnswered carry_out(const ShrinkAllocation& order);
    int idle_slots();
    static void end(Job& job);

    Network& network_;
    Join join_;
    Cluster cluster_;
    std::map<int, Job> jobs_;
};

}  // namespace ductile::sim
