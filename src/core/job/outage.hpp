#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "model/snapshot_state.hpp"

namespace ductile::core {

struct Failure {
    int status = 1;
    std::string cause;
};

/// A job's sizes and nodes.
struct Extent {
    std::vector<int> sizes;
    std::set<std::string> nodes;

    bool operator==(const Extent&) const = default;
};

/// From a failure in a job that can recover until it computes again.
struct Outage {
    Failure failure;  ///< With which the job ends, if it does.
    /// Otherwise the program has reported an error. That stands, unless the closing brings a fault to light.
    bool is_fault = false;
    bool is_own_doing = false;  ///< It has crashed, stalled or failed, and was not killed or lost.
    bool was_starting = false;  ///< It had not got to work with its extent.
    Time since{};
    Extent extent;  ///< That it had, or was going to.
    Restorable from;
};

/// What a job remembers through all its launches, to judge whether one more is worth trying, and where.
struct RecoveryHistory {
    Extent proven;  ///< The last with which the job is known to have worked, or else its first.
    int proven_epoch = -1;
    int barren_recoveries = 0;      ///< Since a snapshot last saved any progress.
    int crashes = 0;                ///< Of the program by its own doing.
    std::map<int, uint64_t> steps;  ///< By epoch, as far as they are known and not lost.
};

}  // namespace ductile::core
