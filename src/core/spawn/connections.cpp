#include "core/spawn/connections.hpp"
#include "core/job/ending.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ductile::core {

Failure connected_failure(const Job& peer, const Failure& failure) {
    return {failure.status, fmt::format("it was connected to {}, which ended: {}", peer.spec.name, failure.cause)};
}

void Connections::connect(JobId one, JobId other, int communicators) {
    if (one != other) state_.communicators[std::minmax(one, other)] += communicators;
}

void Connections::disconnect(JobId one, JobId other) {
    const auto found = state_.communicators.find(std::minmax(one, other));
    if (found != state_.communicators.end() && --found->second <= 0) state_.communicators.erase(found);
}

bool Connections::has_any(JobId job) const {
    return std::ranges::any_of(state_.communicators, [job](const auto& entry) {
        return entry.first.first == job || entry.first.second == job;
    });
}

void Connections::forget(JobId job) {
    std::erase_if(state_.communicators,
                  [job](const auto& entry) { return entry.first.first == job || entry.first.second == job; });
}

bool Connections::has_foreign_peer(JobId job) const {
    return std::ranges::any_of(state_.communicators, [&](const auto& entry) {
        const auto [one, other] = entry.first;
        const Job* peer = one == job || other == job ? live_job(jobs_, one == job ? other : one) : nullptr;
        return peer != nullptr && (!lineage_of(*peer) || lineage_of(*peer)->root != job);
    });
}

const Job* Connections::peer_of(JobId job) const {
    for (const auto& [ends, count] : state_.communicators) {
        if (ends.first != job && ends.second != job) continue;
        if (const Job* peer = live_job(jobs_, ends.first == job ? ends.second : ends.first)) return peer;
    }
    return nullptr;
}

void Connections::review() {
    std::erase_if(state_.communicators, [this](const auto& entry) {
        return !jobs_.contains(entry.first.first) || !jobs_.contains(entry.first.second);
    });
    // A job that has ended is gone by the next review, so its failure must get all the way now.
    for (bool spreads = true; spreads;) {
        spreads = false;
        for (const auto& [ends, count] : state_.communicators) {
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
