#pragma once

// libfabric's tcp provider connects two processes at their first message, and must not do so from both ends at once.
//
// It recycles its record of a closed connection with the old peer's pid still in it (`remote_pid` in xnet_rdm_cm.c, as
// of 2.6). When requests cross, that can make it take the other side's for one from a restarted process, and close the
// connection that has just been made, with what has been sent on it. Connections close whenever a coupled job resizes.
// So under MPICH each two ranks have an empty first message, in one direction. Large worlds are left alone, since that
// costs every rank a socket for every other.

#include <mpi.h>

namespace ductile::client {

/// Collective, before the world is first coupled. Throws Error.
void greet_own_ranks(MPI_Comm world);
/// Collective over both worlds, of which one speaks first. Throws Error.
void greet_remote_ranks(MPI_Comm intercomm, bool speaks_first);

}  // namespace ductile::client
