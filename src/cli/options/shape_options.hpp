#pragma once

#include "cli/options/command_line.hpp"
#include "model/host.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

/// The job's shape and activation, under a heading of their own.
void add_shape_options(CommandLine& line, JobSpec& spec);
/// Whether the shape alone keeps the job from growing without end. Throws InputError for a contradiction.
bool has_largest_size(const JobSpec& spec);
/// Gives this machine the name by which the shape has it among its candidate hosts.
void name_as_candidate(std::vector<Host>& hosts, const Shape& shape);

}  // namespace ductile::cli
