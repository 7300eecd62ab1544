#pragma once

#include <mpi.h>

#include "client/renewal/environment.hpp"
#include "client/session/agent_link.hpp"
#include "link/messages.hpp"

namespace ductile::client {

/// The variables that give this MPI those settings. A raw variable wins over what a portable name implies.
Variables variables_for(const link::Tuning& tuning);

/// Collective, in a world that was started with them. Throws Error for a variable that the library would ignore in
/// silence, and when messages do not arrive intact.
void check_tuning(const link::Tuning& tuning, MPI_Comm world);

/// All that a process of a trial world does. It exits without returning to the program, which has no epoch to work in.
[[noreturn]] void run_trial(AgentLink& agent, int thread_level);

/// Exchanges messages with each rank in the welcome's `paths`, before anything else is sent in the first world.
/// Throws Error with the nodes that cannot be reached. MPI would wait for them for ever.
void try_paths(const link::Welcome& welcome);

}  // namespace ductile::client
