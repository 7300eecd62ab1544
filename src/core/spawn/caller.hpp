#pragma once

#include <string>

#include "core/job/job.hpp"
#include "protocol/spawn_messages.hpp"

namespace ductile::core {

/// Who waits for the answer to a question of protocol/spawn_messages.hpp.
struct Caller {
    std::string node;
    JobId job = 0;
    CallId call = 0;

    void grant(Context& context, std::string text = "", Seats seats = {}) const {
        context.send(NodeNames{node}, CallAnswered{call, true, std::move(text), std::move(seats)});
    }
    void refuse(Context& context) const { context.send(NodeNames{node}, CallAnswered{call}); }
};

/// Null when the job's processes have ended or are ending, also for a recovery.
inline Job* live_job(Jobs& jobs, JobId id) {
    const auto found = jobs.find(id);
    if (found == jobs.end()) return nullptr;
    Job& job = found->second;
    return is_dying(job) || is_relaunching(job) ? nullptr : &job;
}

}  // namespace ductile::core
