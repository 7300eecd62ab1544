#pragma once

#include <string>

#include "client/session/communicators.hpp"

namespace ductile::client {

struct Verdict {
    /// On one rank at least, if the resize must be dropped or the snapshot not be taken.
    std::string obstacle;
    /// On all ranks or none. Only messages stand in the way, which the program may yet receive after its loop.
    bool is_postponed = false;
};

/// Collective, at the agreed call and before the commit. Runs the save hook, and looks for what would fail
/// afterwards.
Verdict vet(const link::Vet& order, const Communicators& communicators, const link::Welcome& welcome);

}  // namespace ductile::client
