#include "core/scheduling/reclaim_candidates.hpp"

#include <algorithm>

#include "core/job/resizing.hpp"
#include "core/scheduling/node_capacity.hpp"
#include "core/scheduling/placement.hpp"

namespace ductile::core {

namespace {

/// What its groups can shrink to.
std::vector<SizeSet> smaller_sizes(const JobState& job) {
    std::vector<SizeSet> options = wanted_sizes(job);
    const std::vector<int> sizes = job.group_sizes();
    for (size_t i = 0; i < sizes.size(); ++i) options[i] = options[i].intersect(SizeSet::between(1, sizes[i]));
    return options;
}

/// Those that need no slot which it does not have.
SizeSet smaller_totals(const JobView& job) {
    NodeCapacities capacities = capacities_for(job, job.state.seats);
    for (NodeCapacity& capacity : capacities) capacity.most = capacity.held;
    const std::vector<SizeSet> wanted = wanted_sizes(job.state);
    int least = 0;
    for (const SizeSet& sizes : wanted) least += sizes.min();
    return totals_on(capacities, job.geometry)
        .intersect(wanted.size() == 1 ? wanted.front() : SizeSet::between(least, job.state.size()));
}

}  // namespace

void ReclaimCandidates::add(const Job& job) {
    const auto enter = [&](int size, const SizeSet& sizes) {
        const int threads = job.geometry.threads;
        candidates_.push_back({job.spec.priority, size * threads, sizes.times(threads)});
        owners_.push_back(job.id);
    };
    if (has_tied_sizes({context_, job})) {
        const SizeSet totals = smaller_totals({context_, job});
        if (!totals.empty()) enter(context_.job(job.id).size(), totals);
        return;
    }
    for (int group = 0; const GroupSummary& summary : context_.job(job.id).groups) {
        enter(context_.job(job.id).group_size(group++), summary.wanted);
    }
}

std::map<JobId, std::vector<int>> ReclaimCandidates::by_job(const std::vector<int>& sizes) const {
    std::map<JobId, std::vector<int>> all;
    std::set<JobId> shrinking;
    for (size_t i = 0; i < sizes.size(); ++i) {
        const Job& job = jobs_.at(owners_[i]);
        const int size = sizes[i] / job.geometry.threads;
        if (!has_tied_sizes({context_, job})) {
            all[job.id].push_back(size);
        } else if (sizes[i] < candidates_[i].size) {
            const SizeSet totals = smaller_totals({context_, job}).intersect(SizeSet::between(1, size));
            const auto split =
                sizes_near(smaller_sizes(context_.job(job.id)), context_.job(job.id).group_sizes(), totals);
            if (split) all[job.id] = *split;
        }
        if (sizes[i] < candidates_[i].size) shrinking.insert(job.id);
    }
    std::erase_if(all, [&](const auto& job) { return !shrinking.contains(job.first); });
    return all;
}

SizeSet ReclaimCandidates::totals_after(const std::vector<int>& sizes, const Job& job) const {
    Headcount gone = departures(context_, jobs_);
    for (const auto& [id, smaller] : by_job(sizes)) {
        const Job& candidate = jobs_.at(id);
        const ResizePlan plan = plan_resize({context_, candidate}, smaller);
        for (const MemberId leaver : plan.leavers) ++gone[id][context_.job(candidate.id).processes.at(leaver).node];
        for (const Seat& newcomer : plan.newcomers) --gone[id][newcomer.node];
    }
    return totals_on(capacities_for({context_, job}, context_.job(job.id).seats, gone), job.geometry);
}

int ReclaimCandidates::demand_of(const Job& job, const std::vector<int>& sizes, Applicant applicant) const {
    const PoolState& pool = context_.pool();
    const int slots = applicant.needed;
    if (has_room({context_, job}, sizes)) return std::min(slots, pool.free_slots);

    const auto suffices = [&](int reclaimed) {
        applicant.needed = reclaimed;
        return totals_after(admit({&applicant, 1}, candidates_, {}).sizes, job).contains(sum_of(sizes));
    };
    int enough = 0;
    for (const ReclaimCandidate& candidate : candidates_) enough += yield_of(candidate, applicant);
    const int without_reclaims = pool.free_slots + coming_slots(context_, jobs_);
    if (!suffices(enough)) return std::max(slots, without_reclaims + enough + 1);
    for (int too_few = -1; enough - too_few > 1;) {
        const int middle = (too_few + enough) / 2;
        (suffices(middle) ? enough : too_few) = middle;
    }
    return without_reclaims + enough;
}

void ReclaimCandidates::reclaim(const std::vector<int>& sizes, const std::string& reason) {
    const Duration within = context_.settings().reclaim_time;
    for (const auto& [id, smaller] : by_job(sizes)) {
        Job& job = jobs_.at(id);
        ResizePlan plan = plan_resize({context_, job}, smaller);
        if (plan.breaks_shape) continue;
        for (int group = 0; group < std::ssize(smaller); ++group) {
            const int slots = context_.job(job.id).group_size(group) - smaller[static_cast<size_t>(group)];
            if (slots == 0 || !listens(job, group)) continue;
            tell(context_, job, group,
                 {.kind = NewsKind::reclaim, .slots = slots, .time_left = within, .text = reason});
        }
        context_.record(
            SlotsReclaimed{id, (context_.job(job.id).size() - sum_of(smaller)) * job.geometry.threads, reason, within});
        plan.purpose = Purpose::reclaim;
        plan.reason = reason;
        plan.wanted_since = context_.now();
        plan.deadline = context_.after(within);
        begin_resize(context_, job, std::move(plan));
    }
}

}  // namespace ductile::core
