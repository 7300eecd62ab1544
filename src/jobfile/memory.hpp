#pragma once

// JSDL's amounts of memory that no one flag stands for.

#include <string_view>

#include "jobfile/description.hpp"

namespace ductile {
struct JobSpec;
}

namespace ductile::jobfile {

bool is_memory_option(std::string_view option);
/// Whether the activation gives one process all of the job's slots on a node.
bool has_one_process_per_node(const Settings& settings);

/// Adds the setting. Of two for one option the larger stays, unless the earlier is an Option element.
/// Throws InputError.
void ask_for_memory(Settings& settings, Setting wish);

/// Turns the file's total into a share for each node or process. `spec` must have its shape resolved.
void share_total_memory(Description& file, const JobSpec& spec);

}  // namespace ductile::jobfile
