#pragma once

#include <string>

#include "client/communicators.hpp"

namespace ductile::client {

/// Collective, at the agreed call and before the commit. Looks for what would fail afterwards, and changes nothing.
/// Gives the cause, on one rank at least, if the resize must be dropped or the snapshot not be taken.
std::string vet(const link::Vet& order, const Communicators& communicators, const link::Welcome& welcome);

}  // namespace ductile::client
