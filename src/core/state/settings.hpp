#pragma once

#include <string>
#include <vector>

#include "base/duration.hpp"
#include "core/state/queue_settings.hpp"
#include "model/host.hpp"

namespace ductile::core {

struct PoolSettings {
    std::string name;
    /// It belongs to one job. It stops when that job ends or is refused, and a first host that fails ends the job.
    bool is_private = false;
    /// Jobs wait until each of these has joined or failed. So does an AddNodes without hosts, which reports on them.
    std::vector<Host> hosts;
    std::string version;  ///< Agents must have the same.
    std::string setup_script;
    QueueSettings queue;

    Duration launch_timeout = std::chrono::seconds(30);  ///< For an agent to dial in.
    Duration setup_timeout = std::chrono::minutes(5);
    Duration silence_timeout = std::chrono::seconds(30);
    Duration offer_time = std::chrono::seconds(5);
    Duration reclaim_time = std::chrono::minutes(1);
    /// How long an evicted node is thought to have left.
    Duration eviction_time = std::chrono::minutes(5);
};

}  // namespace ductile::core
