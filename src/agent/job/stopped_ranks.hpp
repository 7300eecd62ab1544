#pragma once

#include "agent/job/job_state.hpp"

namespace ductile::agent {

/// Treats a rank that a signal has stopped for --stopped-timeout as lost, for as long as the result lives.
io::Watch watch_for_stopped_ranks(JobState& job);

}  // namespace ductile::agent
