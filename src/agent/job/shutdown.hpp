#pragma once

#include "agent/job/local_job.hpp"

namespace ductile::agent {

/// Ends the job's processes on this node. May be called again, with a harder signal.
void shut_down(LocalJob& job, const CloseJob& close);
/// Closes a job that is being shut down, once no process is left.
void finish_if_empty(LocalJob& job);
/// Treats a rank that a signal has stopped for --stopped-timeout as lost, for as long as the result lives.
io::Watch watch_for_stopped_ranks(LocalJob& job);

}  // namespace ductile::agent
