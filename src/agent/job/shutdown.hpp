#pragma once

#include "agent/job/job_output.hpp"
#include "agent/job/job_state.hpp"

namespace ductile::agent {

/// Ends a job's processes on this node.
class Shutdown {
public:
    /// `on_closed` is called from the loop when no process is left.
    Shutdown(JobState& job, const JobOutput& output, io::Callback on_closed)
        : job_(job), output_(output), on_closed_(std::move(on_closed)) {}

    /// May be called again, with a harder signal.
    void begin(const CloseJob& close, bool has_named_cause);
    /// Whether it has begun and no process is left.
    bool finish_if_empty();

private:
    void await_last_words(int signal);
    void end_members(int signal);

    JobState& job_;
    const JobOutput& output_;
    io::Callback on_closed_;
    io::Watch closing_;
    io::Watch last_words_;
};

}  // namespace ductile::agent
