#pragma once

// What `ductile top` shows of a pool.

#include <optional>
#include <vector>

#include "view/history.hpp"
#include "view/screen.hpp"

namespace ductile::view {

/// With `job`, that job also after its end, and no other.
std::vector<Panel> overview(const History& history, std::optional<JobId> job, Presence presence);

}  // namespace ductile::view
