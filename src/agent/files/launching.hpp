#pragma once

#include <string>
#include <vector>

#include "agent/process/environment.hpp"
#include "model/job_spec.hpp"

namespace ductile::agent {

/// Of a file in Ductile's installation.
std::string libexec_path(const std::string& name);

/// Adds the library that watches files to those that are preloaded. A link to it may be made in `folder`. Throws Error
/// if it is not installed.
void preload_file_watcher(const std::string& folder, Variables& variables);

/// The absolute path of the program that the group's command starts; empty if there is none.
std::string program_of(const GroupSpec& group, const Variables& variables);

/// Whether a file is below the group's directory, or an argument of its command leads to it.
/// `target` is its path without links.
bool is_within_reach(const GroupSpec& group, const std::string& path, const std::string& target);

/// The regular files that a process has open for writing.
std::vector<std::string> files_being_written(int pid);

}  // namespace ductile::agent
