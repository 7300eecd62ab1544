#pragma once

#include <vector>

#include "cli/options/run_options.hpp"
#include "io/pool_folder.hpp"

namespace ductile::cli {

/// Runs each job as an ordinary `ductile run --pool` in a process of its own, and gives the status of the whole.
int run_parts(std::vector<RunOptions> parts, const io::PoolFolder& pool);

}  // namespace ductile::cli
