#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "cli/options/command_line.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

void add_snapshot_options(CommandLine& line, JobSpec& spec);
/// Reads the snapshot that is to be resumed, and fits the job to it. Throws InputError.
void settle_snapshot_options(const CommandLine& line, JobSpec& spec);

/// The same for every spelling of a folder, which need not exist. Throws InputError.
std::string folder_path(const std::string& text);
/// Makes the folder, and keeps other jobs from writing there for as long as the result stays open. The result is empty
/// if another has claimed it. Throws InputError.
Descriptor try_to_claim_folder(const std::string& folder);
/// That for the job's `--snapshot-dir`, if it has one. A snapshot that is there must be the one that the job resumes.
Descriptor claim_snapshot_dir(const JobSpec& spec);

}  // namespace ductile::cli
