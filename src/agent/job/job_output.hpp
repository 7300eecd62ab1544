#pragma once

#include <cstdint>
#include <string>

#include "agent/job/job_state.hpp"

namespace ductile::agent {

/// Sends what a job's processes print, and stops reading while too much of it has not been written.
class JobOutput {
public:
    explicit JobOutput(JobState& job) : job_(job) {}

    void send(const Member& member, bool is_error, std::string text);
    void confirm(uint64_t bytes);
    bool is_paused() const;
    Time last_sent() const { return last_sent_; }

private:
    void set_unconfirmed(uint64_t bytes);

    JobState& job_;
    uint64_t unconfirmed_ = 0;
    Time last_sent_{};
};

}  // namespace ductile::agent
