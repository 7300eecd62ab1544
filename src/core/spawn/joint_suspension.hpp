#pragma once

#include <map>
#include <set>

#include "core/job/job.hpp"
#include "link/coupling_messages.hpp"

namespace ductile::core {

/// The jobs that each has met, seeks or was started with, and those that seek it.
using Acquaintances = std::map<JobId, std::set<JobId>>;

/// Coupled jobs that are suspended at about the same time.
///
/// A job can be saved only in ductile_should_resize, and one that waits in ductile_couple gets there only with its
/// peer's help. So none saves before all *stand* in such a call, and no exchange lies between their snapshots.
///
/// One that stands while another waits for it *makes way*: it goes on until their next exchange is over. Its rank 0
/// reports that from within ductile_uncouple, and stays there until the job is held again for its very next call.
class JointSuspensions {
public:
    struct Way {
        std::set<JobId> waiters;
        bool owes_answer = false;
    };
    using State = std::map<JobId, Way>;

    JointSuspensions(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), ways_(state) {}

    void note_wait(const link::JobAwaited& awaited, const Acquaintances& acquaintances);
    /// The job can hear of couplings from now on.
    void note_port(JobId job);
    void note_exchange(JobId job, JobId peer);
    /// Sets Relations::awaits_peers.
    void review(const Acquaintances& acquaintances);

private:
    std::optional<SnapshotRound> round_of(JobId job) const;
    bool has_yet_to_stand(JobId job) const;
    bool awaits_company(const Job& job, const Acquaintances& acquaintances) const;
    bool is_still_needed(const Job& job, const Acquaintances& acquaintances) const;
    /// False once it is over.
    bool review_way(JobId job, Way& way);
    void tell_rank_0(JobId job, bool is_watched, bool is_answer);

    Context& context_;
    Jobs& jobs_;
    State& ways_;
};

}  // namespace ductile::core
