#pragma once

// The ends of a job that are not its processes' doing.

#include <string>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// From an agent that met an error of its own in the job's affairs. It has killed the job's processes and forgotten
/// the job, so no MemberExited follows.
struct JobDropped {
    JobId job = 0;
    std::string cause;
    DUCTILE_RECORD("job_dropped", job, cause)
};

/// To `ductile run`, ahead of Done: a node has not confirmed the end, so ranks may still run there.
struct EndUnconfirmed {
    JobId job = 0;
    DUCTILE_RECORD("end_unconfirmed", job)
};

}  // namespace ductile
