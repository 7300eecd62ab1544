#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "model/snapshot_state.hpp"

namespace ductile::core {

/// A job's sizes and nodes.
struct Extent {
    std::vector<int> sizes;
    std::set<std::string> nodes;

    bool operator==(const Extent&) const = default;
};

/// From a failure in a job that takes snapshots until it computes again.
struct Outage {
    enum class Step {
        closing,   ///< Its processes are being ended.
        waiting,   ///< They are gone, and it needs slots.
        starting,  ///< The new ones are on their way to their first epoch.
    };

    Step step = Step::closing;
    int status = 1;  ///< With which the job ends, if it does.
    std::string cause;
    /// Otherwise the program has reported an error. That stands, unless the closing brings a fault to light.
    bool is_fault = false;
    Time since{};
    Time deadline{};            ///< Of the closing.
    Extent extent;              ///< That it had, or was going to.
    bool was_starting = false;  ///< It had not got to work with that extent.
    bool is_own_doing = false;  ///< It has crashed, stalled or failed, and was not killed or lost.
    Restorable from;
};

/// A run of a job's processes from `main`, through any number of resizes.
struct Life {
    Extent proven;  ///< The last with which the job is known to have worked, or else its first.
    int proven_epoch = -1;
    int first_epoch = 0;
    int snapshots_before = 0;       ///< The number of the last that was begun in an earlier life.
    int barren_recoveries = 0;      ///< Since a snapshot last saved any progress.
    int crashes = 0;                ///< Of the program by its own doing, in all lives.
    std::map<int, uint64_t> steps;  ///< By epoch, as far as they are known. Those of earlier lives stay unless lost.
};

}  // namespace ductile::core
