#pragma once

// The start and the end of a job's processes on this node.

#include "agent/job/local_job.hpp"

namespace ductile::agent {

/// Starts this node's part of them as MPI ranks.
void start_ranks(LocalJob& job, const StartMembers& start);
/// Adds the member to the job, and ends it if its process cannot be started.
void launch(LocalJob& job, Member newborn, const std::shared_ptr<World>& world = {}, uint64_t input_prologue = 0);
/// The core stays taken while another process stands for the same member.
void release_core(LocalJob& job, const Seat& seat);

}  // namespace ductile::agent
