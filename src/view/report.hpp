#pragma once

#include <optional>
#include <string>

#include "view/history.hpp"

namespace ductile::view {

/// One HTML page, without scripts or references to other files, on that job or else on the whole pool.
/// `is_live` says whether the pool's coordinator still runs.
std::string render_report(const History& history, std::optional<JobId> job, bool is_live);

}  // namespace ductile::view
