#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "model/host.hpp"
#include "model/queue_facts.hpp"

namespace ductile::core {

/// How a pool uses a batch scheduler.
struct QueueSettings {
    // What the user has said.

    int helper_slots = 0;  ///< The most that a helper job asks for on one node; 0 for `usual_slots`.
    int helper_nodes = 0;  ///< The most that it asks for; 0 for any number.
    std::optional<Duration> helper_time;
    bool idle_only = false;        ///< Above their minimum, jobs get only what nobody else wants.
    bool keep_allocation = false;  ///< No host of the coordinator's own batch job is given back.
    Duration poll_interval = std::chrono::seconds(30);

    // What was found at the site.

    std::string scheduler;  ///< Empty when nothing may be submitted.
    std::string nonce;      ///< Sets this pool's tickets apart from those of an earlier one of the same name.
    std::string helper_log;
    int usual_slots = 1;
    bool wants_limit = true;
    bool can_survey = false;
    HelperSpan span = HelperSpan::one_node;
    bool shrinks_helpers = false;  ///< A helper job that runs can give back nodes, but for that of its script.
    /// The batch job that the coordinator runs in, if any.
    std::string allocation;
    std::vector<std::string> allocation_hosts;
    std::vector<std::string> returnable_hosts;
};

struct PoolSettings {
    std::string name;
    /// It belongs to one job. It stops when that job ends or is refused, and a first host that fails ends the job.
    bool is_private = false;
    size_t coupled_jobs = 0;  ///< Above 0 if it belongs to a `ductile couple` of so many.
    /// Jobs wait until each of these has joined or failed. So does an AddNodes without hosts, which reports on them.
    std::vector<Host> hosts;
    std::string version;  ///< Agents must have the same.
    std::string setup_script;
    bool counts_hwthreads = false;  ///< A node that was given no slots has one for each hardware thread.
    QueueSettings queue;
    int fan_out = 22;  ///< The most agents that link to any one process. Three levels then hold 10,000.

    Duration launch_timeout = std::chrono::seconds(30);  ///< For an agent to dial in.
    Duration setup_timeout = std::chrono::minutes(5);
    Duration silence_timeout = std::chrono::seconds(30);
    Duration offer_time = std::chrono::seconds(5);
    Duration reclaim_time = std::chrono::minutes(1);
    /// How long an evicted node is thought to have left.
    Duration eviction_time = std::chrono::minutes(5);
};

}  // namespace ductile::core
