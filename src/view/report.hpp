#pragma once

#include <optional>
#include <string>

#include "view/history.hpp"

namespace ductile::view {

/// One HTML page, without scripts or references to other files, on that job or else on the whole pool.
std::string render_report(const History& history, std::optional<JobId> job, Presence presence);

}  // namespace ductile::view
