#pragma once

// An agent is two processes, so that either can clean up when the other is killed. The one that was started stays
// behind as the guardian: it passes signals on and waits. Its child does the work, in a process group of its own.
// Both adopt orphans, so no descendant gets away. Should both be killed at once, the kernel still kills the ranks.

#include <functional>
#include <vector>

#include "agent/mpi/scratch.hpp"

namespace ductile::agent {

/// Runs `work` in a child, and gives its exit status once no process and no folder of `scratch` is left.
/// `work` gets a descriptor that turns readable when the guardian has gone. It starts with `signals` blocked.
int run_guarded(const Scratch& scratch, const std::vector<int>& signals, const std::function<int(int lifeline)>& work);

/// Kills all that descend from this process, and waits a few seconds at most for them to go.
void kill_descendants();

}  // namespace ductile::agent
