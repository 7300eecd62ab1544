#pragma once

// The options of `run` by which a program comes to be started again: for a resize, or after a fault.

#include "cli/options/command_line.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

void add_restart_options(CommandLine& line, JobSpec& spec);
/// Once all options are known. Throws InputError for those that do not go together.
void settle_restart_options(const CommandLine& line, JobSpec& spec);

}  // namespace ductile::cli
