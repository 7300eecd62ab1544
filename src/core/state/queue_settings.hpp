#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"

namespace ductile::core {

/// How a pool uses a batch scheduler.
struct QueueSettings {
    // What the user has said.

    int helper_slots = 0;  ///< The most that one helper job asks for; 0 for `usual_slots`.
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
    /// The batch job that the coordinator runs in, if any.
    std::string allocation;
    std::vector<std::string> allocation_hosts;
    std::vector<std::string> returnable_hosts;
};

}  // namespace ductile::core
