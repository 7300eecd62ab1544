#pragma once

#include "link/messages.hpp"

namespace ductile::client {

/// Exchanges messages with each rank in the welcome's `paths`, before anything else is sent in the first world.
/// Throws Error with the nodes that cannot be reached. MPI would wait for them for ever.
void try_paths(const link::Welcome& welcome);

}  // namespace ductile::client
