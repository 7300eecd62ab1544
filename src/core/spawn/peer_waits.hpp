#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/job/job.hpp"
#include "link/coupling_messages.hpp"

namespace ductile::core {

/// Which jobs have long waited for a peer. Such a job does not hang, unless that peer in turn waits for it.
///
/// Nobody reports the end of a wait, and reports may be old. But a rank repeats its report only after the answer to the
/// last. So when each job of a circle has done that twice, they were all waiting at the moment when it was first seen.
class PeerWaits {
public:
    struct Wait {
        int number = 0;
        std::string name;
        int repeats = 0;
        Time counted_since{};
    };
    using State = std::map<JobId, Wait>;

    PeerWaits(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), waits_(state) {}

    /// Ends the jobs of a circle.
    void receive(const link::JobAwaited& awaited);
    void forget(JobId job) { waits_.erase(job); }

private:
    /// Begins with that job. Empty if it is in none.
    std::vector<JobId> circle_of(JobId job) const;

    Context& context_;
    Jobs& jobs_;
    State& waits_;
};

}  // namespace ductile::core
