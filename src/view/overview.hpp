#pragma once

// What `ductile top` shows of a pool.

#include <optional>
#include <vector>

#include "view/history.hpp"
#include "view/screen.hpp"

namespace ductile::view {

/// With `job`, that job also after its end, and no other. `is_live` says whether the pool's coordinator still runs.
std::vector<Panel> overview(const History& history, std::optional<JobId> job, bool is_live);

}  // namespace ductile::view
