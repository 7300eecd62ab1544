#include "core/spawn/connections.hpp"
#include "core/job/ending.hpp"

#include <fmt/core.h>

namespace ductile::core {

Failure connected_failure(const Job& peer, const Failure& failure) {
    return {failure.status, fmt::format("it was connected to {}, which ended: {}", peer.spec.name, failure.cause)};
}

void Connections::connect(JobId one, JobId other, int communicators) {
    if (one != other) communicators_[std::minmax(one, other)] += communicators;
}

void Connections::disconnect(JobId one, JobId other) {
    const auto found = communicators_.find(std::minmax(one, other));
    if (found != communicators_.end() && --found->second <= 0) communicators_.erase(found);
}

std::vector<JobId> Connections::peers_of(JobId job) const {
    std::vector<JobId> peers;
    for (const auto& [ends, count] : communicators_) {
        if (ends.first == job || ends.second == job) peers.push_back(ends.first == job ? ends.second : ends.first);
    }
    return peers;
}

void Connections::forget(JobId job) {
    for (const JobId peer : peers_of(job)) communicators_.erase(std::minmax(job, peer));
}

bool Connections::has_foreign_peer(JobId job) const {
    return std::ranges::any_of(peers_of(job), [&](JobId id) {
        const Job* peer = live_job(jobs_, id);
        return peer != nullptr && (!lineage_of(*peer) || lineage_of(*peer)->root != job);
    });
}

void Connections::review() {
    std::erase_if(communicators_, [this](const auto& entry) {
        return !jobs_.contains(entry.first.first) || !jobs_.contains(entry.first.second);
    });
    // A job that has ended is gone by the next review, so its failure must get all the way now.
    for (bool spreads = true; spreads;) {
        spreads = false;
        for (const auto& [ends, count] : communicators_) {
            Job* failed = &jobs_.at(ends.first);
            Job* other = &jobs_.at(ends.second);
            if (failure_of(*other)) std::swap(failed, other);
            const auto failure = failure_of(*failed);
            if (!failure || failure_of(*other)) continue;
            fail_job(context_, *other, failure->status, connected_failure(*failed, *failure).cause);
            spreads = true;
        }
    }
}

}  // namespace ductile::core
