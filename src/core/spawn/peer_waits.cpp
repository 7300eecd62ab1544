#include "core/spawn/peer_waits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/job/ending.hpp"
#include "core/spawn/peer_names.hpp"

namespace ductile::core {
namespace {

/// A word between two jobs of a circle may still be on its way.
constexpr Duration time_to_settle = std::chrono::seconds(2);

}  // namespace

std::vector<JobId> PeerWaits::circle_of(JobId job) const {
    std::vector<JobId> path;
    for (JobId next = job; waits_.contains(next) && path.size() < waits_.size();) {
        path.push_back(next);
        const Job* peer = find_peer(jobs_, jobs_.at(next), waits_.at(next).name);
        if (peer == nullptr) break;
        next = peer->id;
        // Two that wait for each other are about to meet.
        if (next == job && path.size() > 2) return path;
        if (next == job) break;
    }
    return {};
}

void PeerWaits::receive(const link::JobAwaited& awaited) {
    jobs_.at(awaited.job).measurements.stall_detector.excused = context_.now();
    Wait& wait = waits_[awaited.job];
    const bool is_new = wait.number != awaited.number;
    wait = {awaited.number, awaited.name, wait.repeats + 1, wait.counted_since};
    const std::vector<JobId> circle = circle_of(awaited.job);
    if (is_new) {
        for (const JobId id : circle) {
            waits_.at(id).repeats = 0;
            waits_.at(id).counted_since = context_.now();
        }
    }
    const auto may_go_on = [this](JobId id) {
        return waits_.at(id).repeats < 2 || context_.now() < waits_.at(id).counted_since + time_to_settle;
    };
    if (circle.empty() || std::ranges::any_of(circle, may_go_on)) return;

    std::vector<std::string> steps;
    steps.reserve(circle.size());
    for (const JobId id : circle) steps.push_back(context_.job(id).name + " for " + waits_.at(id).name);
    const std::string cause = fmt::format(
        "coupled jobs wait in a circle: {}; let all of them take their exchanges in one order", join(steps, ", "));
    for (const JobId id : circle) end_job(context_, jobs_.at(id), 1, cause);
}

}  // namespace ductile::core
