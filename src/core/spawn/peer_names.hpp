#pragma once

// What a job means by the name of another, and what it is told when there is no such job any more.

#include <map>
#include <optional>
#include <string>

#include "core/job/job.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::core {

struct JobNames {
    std::string full;
    std::string given;
    std::string array_index;
};
JobNames names_of(const Job& job);
link::PeerName name_for(const Job& caller, const JobNames& names);
inline bool is_called(const Job& caller, const std::string& name, const JobNames& names) {
    return name_for(caller, names).matches(name);
}
/// The job that the caller means, if it runs, waits or recovers.
const Job* find_peer(const Jobs& jobs, const Job& caller, const std::string& name);
/// As a refusal.
std::string describe_ending(const JobState& job, const std::string& cause);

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
