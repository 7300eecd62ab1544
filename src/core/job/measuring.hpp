#pragma once

// A job's measured speeds, and what its automatic bidder makes of them.

#include "core/job/job.hpp"

namespace ductile::core {

/// An epoch has begun.
void begin_measuring(Context& context, Job& job, Duration pause, bool took_offer);
void count_steps(Context& context, Job& job, const StepsCounted& counted);
void review_speed(Context& context, Job& job);

/// Null unless the group runs, and bids automatically under `--grow if-faster`.
const GrowthTrial* growth_trial(const Job& job, int group);

}  // namespace ductile::core
