#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/duration.hpp"

namespace ductile::core {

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
    Time deadline{};         ///< Of the closing.
    std::vector<int> sizes;  ///< That the groups had.
    int snapshot = 0;        ///< From which it starts again; 0 for none.
    uint64_t steps_lost = 0;
};

/// A run of a job's processes from `main`, through any number of resizes.
struct Life {
    int first_epoch = 0;
    int snapshot = 0;               ///< From which it started; 0 for none.
    int barren_before = 0;          ///< How many lives in a row have failed before it without saving any progress.
    std::map<int, uint64_t> steps;  ///< By epoch: the calls of ductile_should_resize that are known.
};

}  // namespace ductile::core
