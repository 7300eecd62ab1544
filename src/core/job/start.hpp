#pragma once

#include "core/job/job.hpp"

namespace ductile::core {

/// Throws InputError for a job that contradicts itself.
Job submit_job(Context& context, JobId id, JobSpec spec, LinkId client, Origin origin = Submitted{});

/// For a job that waits. Gives the seats their member ids, and starts the founders.
void start_job(Context& context, Job& job, Seats seats);

/// Gives the seats their member ids, and opens the job on those of their nodes that lack it.
void open_on(Context& context, Job& job, Seats& seats);

void founders_run(Context& context, Job& job, const MemberReports& reports);

}  // namespace ductile::core
