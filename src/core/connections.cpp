#include "core/connections.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ductile::core {

void Connections::connect(JobId one, JobId other, int communicators) {
    if (one != other) communicators_[std::minmax(one, other)] += communicators;
}

void Connections::disconnect(JobId one, JobId other) {
    const auto found = communicators_.find(std::minmax(one, other));
    if (found != communicators_.end() && --found->second <= 0) communicators_.erase(found);
}

bool Connections::has_any(JobId job) const {
    return std::ranges::any_of(
        communicators_, [job](const auto& entry) { return entry.first.first == job || entry.first.second == job; });
}

void Connections::forget(JobId job) {
    std::erase_if(communicators_,
                  [job](const auto& entry) { return entry.first.first == job || entry.first.second == job; });
}

bool Connections::has_foreign_peer(JobId job) const {
    return std::ranges::any_of(communicators_, [&](const auto& entry) {
        const auto [one, other] = entry.first;
        const Job* peer = one == job || other == job ? live_job(jobs_, one == job ? other : one) : nullptr;
        return peer != nullptr && (!peer->descent() || peer->descent()->root != job);
    });
}

const Job* Connections::peer_of(JobId job) const {
    for (const auto& [ends, count] : communicators_) {
        if (ends.first != job && ends.second != job) continue;
        if (const Job* peer = live_job(jobs_, ends.first == job ? ends.second : ends.first)) return peer;
    }
    return nullptr;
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
            if (other->failure()) std::swap(failed, other);
            const auto failure = failed->failure();
            if (!failure || other->failure()) continue;
            other->fail(failure->status,
                        fmt::format("it was connected to {}, which ended: {}", failed->spec().name, failure->cause));
            spreads = true;
        }
    }
}

}  // namespace ductile::core
