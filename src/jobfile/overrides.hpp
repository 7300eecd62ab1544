#pragma once

// How a job file gives way to the command line.

#include <string>
#include <string_view>
#include <vector>

#include "jobfile/description.hpp"

namespace ductile::jobfile {

/// Whether the option is one of the numbers that can contradict each other.
bool is_count_option(std::string_view option);

/// Removes the settings that `flags` replace. Each of `sections` holds the flags for the file's program of its index.
void drop_overridden(Description& file, const Settings& flags, const std::vector<Program>& sections);

/// The file's queue and project, as settings of --submit-arg. Warns of those that `scheduler` has no word for.
/// Throws InputError.
Settings take_submit_arguments(Description& file, const std::string& scheduler);

}  // namespace ductile::jobfile
