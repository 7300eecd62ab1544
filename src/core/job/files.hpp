#pragma once

// What is known about a job's files has to outlast the nodes that have learnt it, and all its nodes know the same.

#include "core/job/job.hpp"

namespace ductile::core {

/// For nodes on which the job has just been opened.
void tell_of_files(Context& context, const Job& job, const NodeNames& nodes);
void learn_of_files(Context& context, Job& job, const FilesSeen& seen);

}  // namespace ductile::core
