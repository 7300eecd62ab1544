#pragma once

#include "cli/job_names.hpp"
#include "io/pool_folder.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

struct ForegroundOptions {
    bool tag_output = false;
    bool quiet = false;  ///< No line for each resize.
};

/// Submits the job, stands for it towards the terminal until it ends, and gives its status. This starts threads.
/// Throws Error when the pool cannot be reached.
int run_in_foreground(const io::PoolFolder& pool, const JobSpec& spec, const JobName& name, ForegroundOptions options);

}  // namespace ductile::cli
