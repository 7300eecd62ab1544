#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "base/room.hpp"
#include "link/messages.hpp"

namespace ductile::client {

/// Collective over the old world, before the commit. Goes through the crossing without changing or moving anything, and
/// gives the reason why it would fail, on at least one rank; else all get an empty one. It does not pack, so it knows
/// nothing of the size of parcels. If it throws, others may be left waiting.
std::string obstacle_to_moving(MPI_Comm own_world, const link::Cross& plan, link::Member self,
                               const std::vector<Room>& rooms, bool hands_over);

}  // namespace ductile::client
