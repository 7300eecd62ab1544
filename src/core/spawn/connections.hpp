#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "core/spawn/caller.hpp"

namespace ductile::core {

/// What the failure of `peer` means for a job that is connected to it.
Failure connected_failure(const Job& peer, const Failure& failure);

/// Which jobs share a communicator. When one of them fails the others are ended, as they would wait for it for ever.
class Connections {
public:
    using State = std::map<std::pair<JobId, JobId>, int>;  ///< Communicators. The lower id comes first.

    Connections(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), communicators_(state) {}

    /// They are connected until as many calls of `disconnect` as they have communicators, and at least one.
    void connect(JobId one, JobId other, int communicators);
    void disconnect(JobId one, JobId other);

    void forget(JobId job);
    bool are_connected(JobId one, JobId other) const { return communicators_.contains(std::minmax(one, other)); }
    std::vector<JobId> peers_of(JobId job) const;

    /// Whether it is connected to a job that is not its own offspring.
    bool has_foreign_peer(JobId job) const;
    void review();

private:
    Context& context_;
    Jobs& jobs_;
    State& communicators_;
};

}  // namespace ductile::core
