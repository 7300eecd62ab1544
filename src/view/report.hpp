#pragma once

#include <optional>
#include <string>

#include "view/history.hpp"
#include "view/markup.hpp"

namespace ductile::view {

/// One HTML page, without scripts or references to other files, on that job or else on the whole pool.
std::string render_report(const History& history, std::optional<JobId> job, Presence presence);

// The part of a report that is about one job.

/// "ended with status 0", "running" ...
std::string describe_outcome(const JobHistory& job, Presence presence);
/// An entry of a legend.
Markup key(const std::string& style, const std::string& name);
/// Its core-hours, speeds, resizes and recoveries. `origin` is the time at which the page's charts begin.
Markup job_details(const History& history, const JobHistory& job, const std::string& style, double origin);

}  // namespace ductile::view
