#pragma once

#include "cli/options/command_line.hpp"
#include "daemon/daemon.hpp"

namespace ductile::cli {

/// --scheduler and all that goes with it.
void add_queue_options(CommandLine& line, daemon::CoordinatorOptions& options);
/// Whether it is one of those, by its name.
bool is_queue_option(std::string_view name);
/// Refuses those that were given under `heading` and would do nothing.
void check_queue_options(const CommandLine& line, const std::string& heading,
                         const daemon::CoordinatorOptions& options);

}  // namespace ductile::cli
