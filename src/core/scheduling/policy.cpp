#include "core/scheduling/policy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <tuple>

namespace ductile::core {
namespace {

/// A bidder that names no gain is thought to use new slots half as well as those that it has.
constexpr double assumed_efficiency = 0.5;

/// Lowers `sizes` by at least `lacking` slots and says by how many. Where that cannot be done it changes nothing.
int reclaim(const Applicant& applicant, int lacking, std::span<const ReclaimCandidate> candidates,
            std::vector<int>& sizes) {
    std::priority_queue<std::tuple<int64_t, int, size_t>> next;
    const auto enter = [&](size_t i) {
        if (sizes[i] > candidates[i].sizes.min()) next.emplace(-int64_t{candidates[i].priority}, sizes[i], i);
    };
    int64_t within_reach = 0;
    for (size_t i = 0; i < candidates.size(); ++i) {
        const int yield = yield_of(candidates[i], applicant);
        if (yield == 0) continue;
        within_reach += yield - (candidates[i].size - sizes[i]);
        enter(i);
    }
    if (within_reach < lacking) return 0;

    std::vector<std::pair<size_t, int>> steps;  // A candidate and the size from which it stepped down.
    int taken = 0;
    while (taken < lacking) {
        const size_t i = std::get<2>(next.top());
        next.pop();
        steps.emplace_back(i, sizes[i]);
        sizes[i] = candidates[i].sizes.at_most(sizes[i] - 1).value_or(sizes[i]);
        taken += steps.back().second - sizes[i];
        enter(i);
    }
    // A last step over a gap in a candidate's sizes may have made earlier steps needless.
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        const auto [i, before] = *step;
        if (taken - (before - sizes[i]) < lacking) continue;
        taken -= before - sizes[i];
        sizes[i] = before;
    }
    return taken;
}

/// In billionths, so that 1.2 for two slots and 1.1 for one are equals in spite of rounding.
double gain_per_slot(const Bid& bid, int won) {
    const double gain = bid.gain ? (*bid.gain - 1) / bid.slots : assumed_efficiency / (bid.size + won);
    return std::round(gain * 1e9);
}

}  // namespace

int yield_of(const ReclaimCandidate& candidate, const Applicant& applicant) {
    if (applicant.outranks_only && candidate.priority >= applicant.priority) return 0;
    return std::max(0, candidate.size - candidate.sizes.min());
}

Admission admit(std::span<const Applicant> applicants, std::span<const ReclaimCandidate> candidates, int free,
                int coming) {
    Admission admission{.admitted = std::vector<bool>(applicants.size())};
    for (const ReclaimCandidate& candidate : candidates) admission.sizes.push_back(candidate.size);
    std::vector<size_t> order(applicants.size());
    std::iota(order.begin(), order.end(), 0);
    const auto standing = [&](size_t i) {
        return i == 0 && applicants[0].waited >= patience ? INT64_MAX : applicants[i].priority;
    };
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return std::pair(standing(i), -applicants[i].needed); });

    std::optional<int64_t> barrier;  // The standing of the first that could not be served.
    bool keep_free = false;
    for (const size_t i : order) {
        const Applicant& applicant = applicants[i];
        if (barrier && standing(i) < *barrier) break;
        if (applicant.needed <= free) {
            admission.admitted[i] = true;
            free -= applicant.needed;
            continue;
        }
        const int lacking = applicant.needed - free - coming;
        const int reclaimed = lacking > 0 ? reclaim(applicant, lacking, candidates, admission.sizes) : 0;
        if (reclaimed >= lacking) {
            if (reclaimed > 0) admission.reclaimed_for.push_back(i);
            coming = reclaimed - lacking;
            free = 0;
            continue;
        }
        barrier = standing(i);
        // Free slots are lent out meanwhile, unless this applicant could not take them back.
        keep_free = keep_free || applicant.outranks_only;
    }
    admission.spare = keep_free ? 0 : std::max(free, 0);
    return admission;
}

std::vector<int> settle(std::span<const Bid> bids, int spare) {
    std::vector<int> won(bids.size());
    // Slots go out a step at a time, so that among equals the smallest, and then the first, always comes next.
    std::priority_queue<std::tuple<int, double, int, int>> next;
    const auto enter = [&](int i) {
        if (won[i] >= bids[i].slots) return;
        next.emplace(bids[i].priority, gain_per_slot(bids[i], won[i]), -(bids[i].size + won[i]), -i);
    };
    for (int i = 0; i < std::ssize(bids); ++i) enter(i);
    while (spare > 0 && !next.empty()) {
        const int i = -std::get<3>(next.top());
        next.pop();
        const int size = bids[i].size + won[i];
        const int step = bids[i].sizes.at_least(size + 1).value_or(size) - size;
        if (step == 0 || step > std::min(spare, bids[i].slots - won[i])) continue;
        won[i] += step;
        spare -= step;
        enter(i);
    }
    return won;
}

}  // namespace ductile::core
