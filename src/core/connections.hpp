#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "core/caller.hpp"

namespace ductile::core {

/// Which jobs share a communicator. When one of them fails the others are ended, as they would wait for it for ever.
class Connections {
public:
    explicit Connections(Jobs& jobs) : jobs_(jobs) {}

    /// They are connected until as many calls of `disconnect` as they have communicators, and at least one.
    void connect(JobId one, JobId other, int communicators);
    void disconnect(JobId one, JobId other);

    void forget(JobId job);
    bool are_connected(JobId one, JobId other) const { return communicators_.contains(std::minmax(one, other)); }
    bool has_any(JobId job) const;
    /// One that still runs.
    const Job* peer_of(JobId job) const;

    /// Whether it is connected to a job that is not its own offspring.
    bool has_foreign_peer(JobId job) const;
    void review();

private:
    Jobs& jobs_;
    std::map<std::pair<JobId, JobId>, int> communicators_;  ///< The lower id comes first.

    DUCTILE_KEEPS(communicators_)
};

}  // namespace ductile::core
