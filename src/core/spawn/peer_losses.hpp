#pragma once

#include <map>
#include <set>

#include "core/job/job.hpp"
#include "link/coupling_messages.hpp"

namespace ductile::core {

/// Couplings that have ended with a failure. If the other job was in an exchange then, it fails too.
///
/// MPI may end that job by itself, and its report may overtake that of the cause. So a failure that could be such a
/// consequence is passed on only after a moment, for which neither job ends or starts again.
class PeerLosses {
public:
    struct Loss {
        JobId failed = 0;
        JobId survivor = 0;
        Failure failure;  ///< As the survivor is to have it.
        bool is_certain = false;
        Time time;
        std::set<JobId> inside;  ///< Those that were in the exchange.
    };
    using State = std::map<link::CouplingId, Loss>;

    PeerLosses(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), losses_(state) {}

    /// Does nothing unless the job has failed.
    void note_end(link::CouplingId coupling, JobId job, JobId peer);
    void receive(const link::ExchangesOpen& open);
    /// Sets Relations::awaits_blame.
    void review();

private:
    bool has_failed_by_itself(const Job& job) const;
    void blame(Loss& loss, JobId job, JobId peer) const;
    void pass_on(const Loss& loss);

    Context& context_;
    Jobs& jobs_;
    State& losses_;
};

}  // namespace ductile::core
