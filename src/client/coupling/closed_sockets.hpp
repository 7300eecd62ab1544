#pragma once

namespace ductile::client {

/// Open MPI 5 aborts when a process at the other end of one of its TCP connections is killed, even if nothing was under
/// way. From now on it does not. Ductile itself ends the jobs that such a death concerns.
void tolerate_closed_sockets();

}  // namespace ductile::client
