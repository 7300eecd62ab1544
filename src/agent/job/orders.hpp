#pragma once

#include "agent/job/local_job.hpp"

namespace ductile::agent {

/// Gives a message of the coordinator's to the part of the job that it concerns. False if it is not one of a job's.
bool obey(LocalJob& job, const Packet& packet);

}  // namespace ductile::agent
