#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "base/room.hpp"
#include "link/messages.hpp"

namespace ductile::client {

/// Before any data comes. What the process holds now is not part of its packed data.
void note_fixed_heap();

/// Collective over the old world, before the commit. Goes through the crossing without changing or moving anything, and
/// gives the reason why it would fail, on at least one rank; else all get an empty one. It does not pack, so it only
/// estimates parcels. If it throws, others may be left waiting.
std::string obstacle_to_moving(MPI_Comm own_world, const link::Cross& plan, link::Member self,
                               const std::vector<Room>& rooms, bool hands_over);

}  // namespace ductile::client
