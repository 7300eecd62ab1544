#pragma once

#include <functional>

#include "base/packet.hpp"
#include "cli/job_names.hpp"
#include "cli/run/output_form.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

struct ForegroundOptions {
    OutputForm output;
    bool quiet = false;          ///< No line for each resize.
    int error_fd = 2;            ///< For what the job writes there. Ductile's own lines always go to standard error.
    bool repeats_steps = false;  ///< From its first start on, of which the output has an earlier run's.
    Duration echo_time{};        ///< A signal that comes again within this time counts once.
    /// Gets all that the pool sends. An Error that it throws is only told.
    std::function<void(const Packet&)> observe = [](const Packet& /*packet*/) {};
};

struct JobOutcome {
    int status = 0;
    bool is_confirmed = false;    ///< By the coordinator; else that was lost, or the user would not wait for it.
    bool ranks_are_gone = false;  ///< Every node has confirmed that, or is fenced.
    bool has_started = false;     ///< It got its slots.
    std::optional<JobSuspended> suspension;  ///< The status alone cannot tell: a program may exit with the same.
    bool is_cut_off = false;  ///< By SIGTERM, a time limit, a fault beyond recovery, or the loss of its coordinator.
    bool has_lost_reader = false;  ///< Its output could not be written.
};

/// Submits the job, stands for it towards the terminal until it ends. This starts threads.
/// Throws Error when the pool cannot be reached.
JobOutcome run_in_foreground(const io::PoolFolder& pool, const JobSpec& spec, JobName& name,
                             const ForegroundOptions& options);

}  // namespace ductile::cli
