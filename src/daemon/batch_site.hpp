#pragma once

#include <memory>
#include <string>

#include "batch/scheduler.hpp"
#include "daemon/daemon.hpp"

namespace ductile::daemon {

/// The schedulers around this process: the one that it may submit to, and the one in whose allocation it runs.
struct BatchSite {
    /// Throws InputError.
    explicit BatchSite(const CoordinatorOptions& options);

    /// Fills in what was found at the site.
    core::PoolSettings complete(core::PoolSettings settings) const;
    /// Whether helper jobs go to the scheduler that runs this process.
    bool submits_to_enclosing() const;

    std::string nonce;
    std::unique_ptr<batch::Scheduler> queue;      ///< Null without --scheduler.
    std::unique_ptr<batch::Scheduler> enclosing;  ///< Null outside a batch job.
    batch::Allocation allocation;
};

}  // namespace ductile::daemon
