#pragma once

#include <string_view>

#include "pmi/outside.hpp"
#include "protocol/spawn_messages.hpp"

namespace ductile::agent {

/// Turns a spawn and its info keys into a request, without its job and call. Relative paths start from the directory
/// of `parent`, and host files are read here. Throws Error.
SpawnRequested read_spawn_keys(const pmi::Spawn& spawn, const GroupSpec& parent);

/// The sizes from 1 to `most` that the key `soft` allows: `A`, `A:B` or `A:B:STRIDE`, with commas between them.
/// Throws Error when it is malformed or allows none.
SizeSet soft_sizes(std::string_view text, int most);

}  // namespace ductile::agent
