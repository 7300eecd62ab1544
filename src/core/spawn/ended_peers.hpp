#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/spawn/peer_names.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::core {

/// As a refusal.
std::string describe_ending(const JobState& job, const std::string& cause);

/// What a job is told when it asks for one that is not there any more.
class EndedPeers {
public:
    struct Ending {
        JobNames names;
        std::string refusal;
        bool is_clean = false;  ///< It has finished, or was suspended.
        JobId last_job = 0;     ///< Later ones cannot have meant this job by its name.
    };
    struct State {
        std::map<JobId, Ending> endings;
        std::map<std::string, JobWithheld> withheld;
    };

    EndedPeers(Context& context, const Jobs& jobs, const JobId& last_job, State& state)
        : context_(context), jobs_(jobs), last_job_(last_job), state_(state) {}

    void receive(const JobWithheld& withheld);
    /// A job of that name is on its way.
    void expect(const std::string& name) { state_.withheld.erase(name); }
    /// Must see each job that has ended before that job is forgotten.
    void review();

    /// For a name that `find_peer` does not know. Nothing if such a job may yet come.
    std::optional<std::string> refusal_of(const Job& caller, const std::string& name) const;
    /// For a server in the pool of one command, once it is alone there. If all the others have ended well, only a
    /// wait without a limit is refused.
    std::optional<std::string> refusal_of_any(const Job& server, bool is_timed) const;

private:
    Context& context_;
    const Jobs& jobs_;
    const JobId& last_job_;
    State& state_;
};

}  // namespace ductile::core
