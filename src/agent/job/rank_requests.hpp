#pragma once

#include "agent/job/local_job.hpp"

namespace ductile::agent {

/// Answers the libductile in a rank. Throws Error.
void hear_rank(LocalJob& job, Member& member, const Packet& packet);

}  // namespace ductile::agent
