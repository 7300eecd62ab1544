#pragma once

// What snapshots and a suspension mean for a job's life.

#include <optional>
#include <string>

#include "core/job/job.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::core {

/// Throws InputError or Error. `waiter` is answered when the job has ended, or goes on.
void suspend_job(Context& context, Job& job, const SuspendJob& request, std::optional<LinkId> waiter);

/// These three are for a warning that it will lose its nodes, and suspend it into its `--snapshot-dir`. False if it
/// has none, or cannot. `end` is when they go, if that is known.
bool suspend_itself(Context& context, Job& job, const std::string& reason, std::optional<Time> end = std::nullopt);
void suspend_or_end(Context& context, Job& job, const std::string& reason);
void suspend_before(Context& context, Job& job, Time end, const std::string& reason);
/// The same warning for a job that has no such folder. It first serves the coupled jobs that do.
void end_after_peers(Context& context, Job& job, Farewell farewell);

void review_snapshots(Context& context, Job& job);

}  // namespace ductile::core
