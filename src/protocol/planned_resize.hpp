#pragma once

#include "model/job_spec.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile {

/// A resize with its worlds, as an agent works them out from the present one and a Hold.
struct PlannedResize {
    int round = 0;
    int epoch = 0;  ///< The one that would begin.
    SharedSeats before;
    SharedSeats between;  ///< The world of all of them, where some come and others go; else empty.
    SharedSeats after;
    Tuning tuning;
};

/// Throws Error unless `present` is the world that the coordinator has.
PlannedResize apply_hold(const Hold& hold, const SharedSeats& present, Mode mode);

}  // namespace ductile
