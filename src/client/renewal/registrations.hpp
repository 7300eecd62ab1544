#pragma once

// MPI registers things with the C library once in a process's life, and never takes them back. After a reset it would
// do so again in every world: Open MPI would use up the 1,024 thread keys in 340 epochs, and MPICH's exit handler would
// say goodbye to its launcher once for each world, on a socket that is long gone.

namespace ductile::client {

/// Call before each MPI_Init. From here on MPI's exit handlers, thread keys and descriptors belong to its world.
void capture_registrations();
/// Call after MPI_Finalize. Runs those handlers and deletes those keys, as the end of the process would.
void settle_registrations();

}  // namespace ductile::client
