#pragma once

#include <csignal>
#include <optional>
#include <string>

#include "core/job/job.hpp"

namespace ductile::core {

/// Ends the processes. The job has ended when all its nodes confirm that. Only the first call counts.
void end_job(Context& context, Job& job, int status, std::string cause, int signal = SIGTERM,
             bool awaits_last_words = false);
/// The same, but it also counts for a job that has finished and still waits for its offspring.
void fail_job(Context& context, Job& job, int status, const std::string& cause, int signal = SIGTERM);
/// Answers `link` when the job has ended.
void cancel_job(Context& context, Job& job, std::optional<LinkId> link, int signal);
/// With the outcome of its ranks, which have all exited.
void finish_job(Context& context, Job& job);

/// A rank has finished its work, so the job gets no further epoch or snapshot.
WindDown& wind_down(Context& context, Job& job);

/// Of its wall time, if it has one.
std::optional<Duration> time_left(const Context& context, const Job& job);
void review_wall_time(Context& context, Job& job);
void review_closing(Context& context, Job& job, Closing& closing);

}  // namespace ductile::core
