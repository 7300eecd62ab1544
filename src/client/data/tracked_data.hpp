#pragma once

// What the epoch loop needs of tracked data.

#include <mpi.h>

#include "link/messages.hpp"

namespace ductile::client {

/// Call before each epoch is handed to the program. In a fresh one, all that is tracked so far gets its memory.
/// `group_comm` gives a communicator of the caller's group, in rank order, on which the program sends nothing; it is
/// called only from ductile_rebalance, by all of the group.
void enter_data_epoch(const link::Roster& roster, link::Member self, bool is_fresh, MPI_Comm (*group_comm)());

/// Collective over `comm`, whose ranks are `world` and which carries no other traffic. `world` holds all of `before`
/// and `after`. First checks that the ranks agree on what they track and have the memory for it: if not, all ranks of
/// the group throw the same Error, and nothing has moved. A leaver's data ends empty.
void move_data(MPI_Comm comm, const link::Roster& world, link::Member self, const link::Roster& before,
               const link::Roster& after);

/// For ductile_finalize. Drops data that is only held. The program's objects are not touched: they may be gone.
void forget_data();

}  // namespace ductile::client
