#pragma once

#include "core/job/job.hpp"

namespace ductile::core {

/// Starts a recovering job that waits, at its former sizes or the largest that fit. This goes ahead of the planner,
/// which would give its slots to others. Where nothing fits, it waits as a new job does.
void relaunch_if_it_fits(Context& context, Job& job);

}  // namespace ductile::core
