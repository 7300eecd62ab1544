#pragma once

#include <sys/types.h>

#include <optional>

namespace ductile::pmi {

/// The user who holds the other end of a TCP connection within this host. Nothing when nobody here does.
std::optional<uid_t> peer_user(int socket);

/// libpmix listens on loopback TCP, and believes the user id that a client states. It has no hook for new connections,
/// so this gives it an `accept` that turns away other users, and sets TCP_NODELAY for the rest. Throws Error if it
/// cannot.
void admit_only_this_user();

}  // namespace ductile::pmi
