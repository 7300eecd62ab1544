#pragma once

#include "client/data/held_pieces.hpp"
#include "client/data/move_group.hpp"
#include "client/data/registry.hpp"

namespace ductile::client {

/// Collective. Fills the objects of `registry`, which are those of the snapshot, and delivers them.
///
/// At the old size, boundaries, items and parcels return to where they were. At another, they go where a resize would
/// take them, except that the data of a name whose callbacks are not known yet is only spread out.
void restore_objects(Registry& registry, MoveGroup& crew, const HeldPieces& pieces);

}  // namespace ductile::client
