#include "core/tenants.hpp"

#include <algorithm>

#include "core/placement.hpp"

namespace ductile::core {

void Tenants::add(const Job& job) {
    for (int group = 0; const GroupSummary& summary : job.state().groups) {
        tenants_.push_back({job.spec().priority, job.state().group_size(group++), summary.wanted});
        owners_.push_back(job.id());
    }
}

std::map<JobId, std::vector<int>> Tenants::by_job(const std::vector<int>& sizes) const {
    std::map<JobId, std::vector<int>> all;
    std::set<JobId> shrinking;
    for (size_t i = 0; i < sizes.size(); ++i) {
        all[owners_[i]].push_back(sizes[i]);
        if (sizes[i] < tenants_[i].size) shrinking.insert(owners_[i]);
    }
    std::erase_if(all, [&](const auto& job) { return !shrinking.contains(job.first); });
    return all;
}

int Tenants::tiled_room_after(const std::vector<int>& sizes, int tile) const {
    std::map<std::string, int> room = room_to_come(context_.state(), jobs_);
    for (const auto& [id, group_sizes] : by_job(sizes)) {
        const Job& job = jobs_.at(id);
        for (const MemberId leaver : plan_resize(context_.state(), job, group_sizes).leavers) {
            ++room[job.state().processes.at(leaver).node];
        }
    }
    int total = 0;
    for (const auto& [node, slots] : room) total += std::max(slots, 0) / tile * tile;
    return total;
}

int Tenants::demand_of(const Job& job, Applicant applicant) const {
    const PoolState& pool = context_.state();
    const int slots = applicant.needed;
    if (job.spec().tile == 1 || slots <= usable_slots(pool, job, false)) return slots;

    const auto suffices = [&](int reclaimed) {
        applicant.needed = reclaimed;
        return tiled_room_after(admit({&applicant, 1}, tenants_, 0, 0).sizes, job.spec().tile) >= slots;
    };
    int enough = 0;
    for (const Tenant& tenant : tenants_) enough += yield_of(tenant, applicant);
    const int without_reclaims = free_slots(pool) + coming_slots(pool, jobs_);
    if (!suffices(enough)) return std::max(slots, without_reclaims + enough + 1);
    for (int too_few = -1; enough - too_few > 1;) {
        const int middle = (too_few + enough) / 2;
        (suffices(middle) ? enough : too_few) = middle;
    }
    return without_reclaims + enough;
}

void Tenants::reclaim(const std::vector<int>& sizes, const std::string& reason) {
    const Duration within = context_.settings().reclaim_time;
    for (const auto& [id, group_sizes] : by_job(sizes)) {
        Job& job = jobs_.at(id);
        for (int group = 0; group < std::ssize(group_sizes); ++group) {
            const int slots = job.state().group_size(group) - group_sizes[static_cast<size_t>(group)];
            if (slots == 0 || !job.listens(group)) continue;
            job.tell(group, {.kind = NewsKind::reclaim, .slots = slots, .time_left = within, .text = reason});
        }
        ResizePlan plan = plan_resize(context_.state(), job, group_sizes);
        context_.record(SlotsReclaimed{id, static_cast<int>(plan.leavers.size()), reason, within});
        plan.purpose = Purpose::reclaim;
        plan.reason = reason;
        plan.wanted_since = context_.now();
        plan.deadline = context_.after(within);
        job.resize(std::move(plan));
    }
}

}  // namespace ductile::core
