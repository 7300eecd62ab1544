// Helper jobs that go while ranks run in them: at their time limit, and when other people's jobs wait.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/job/suspension.hpp"
#include "core/queue/queue.hpp"

namespace ductile::core {
namespace {

/// How long before its end a helper job's replacement is submitted, and it is drained even without one. A short helper
/// job gets a half and an eighth of its time.
constexpr Duration longest_lead = std::chrono::minutes(15);
constexpr Duration longest_last_call = std::chrono::minutes(2);
/// The end is known only to about this much.
constexpr Duration uncertainty = std::chrono::minutes(1);

}  // namespace

void Queue::replace_expiring() {
    state_.expiring.clear();
    const auto needed = time_needed();
    std::vector<const Helper*> due;
    for (const Helper& helper : helpers_.all()) {
        if (!helper.has_joined() || !helper.expires || !stays(helper.node)) continue;
        // Another would last no longer.
        if (state_.parent_ends && *state_.parent_ends - *helper.expires <= uncertainty) continue;
        if (needed && context_.now() + *needed <= *helper.expires) continue;
        if (!context_.due(*helper.expires - std::min(longest_lead, (*helper.expires - *helper.started) / 2))) continue;
        state_.expiring.insert(helper.node);
        due.push_back(&helper);
    }
    if (due.empty()) return;

    const Balance balance = take_stock();
    int room = balance.free + balance.claimed_free - balance.displaced;
    for (const Helper* helper : due) {
        const int used = context_.pool().nodes.at(helper->node).used;
        const Duration last_call = std::min(longest_last_call, (*helper->expires - *helper->started) / 8);
        if (used > std::max(room, 0) && !context_.due(*helper->expires - last_call)) continue;
        room -= used;
        for (const auto& [id, job] : jobs_) {
            if (nodes_of(context_.job(job.id).seats).contains(helper->node)) offers_.keep_sizes(job);
        }
        drains_.evict(helper->node, fmt::format("helper job {} is near its time limit", helper->id),
                      *helper->expires - context_.now() + uncertainty);
    }
}

void Queue::suspend_before_the_end() {
    if (settings().allocation.empty()) return;
    for (auto& [id, job] : jobs_) {
        if (job.spec.snapshot_dir.empty()) continue;
        if (!std::exchange(state_.has_asked_for_the_end, true) && state_.parent == Parent::unknown) {
            state_.parent = Parent::asked;
            context_.send(shell_link, DescribeAllocation{});
        }
        if (state_.parent_ends)
            suspend_before(context_, job, *state_.parent_ends,
                           "batch job " + settings().allocation + " is near its time limit");
    }
}

void Queue::yield_to_others() {
    int claim = survey_.take_claim();
    if (!settings().idle_only || claim == 0) return;
    const PoolState& pool = context_.pool();
    // How many members each group can do without, and where they are.
    std::map<std::pair<JobId, int>, int> spare;
    std::map<std::string, std::map<std::pair<JobId, int>, int>> members;
    for (const auto& [id, job] : jobs_) {
        const JobState& state = context_.job(job.id);
        for (int group = 0; group < std::ssize(state.groups); ++group) {
            spare[{id, group}] = -state.groups[static_cast<size_t>(group)].wanted.min();
        }
        for (const Seat& seat : state.resize ? state.resize->after : state.seats) {
            ++members[seat.node][{id, seat.group}];
            if (stays(seat.node)) ++spare[{id, seat.group}];
        }
    }
    for (const Helper& helper : helpers_.all()) {
        if (helper.has_joined() && pool.nodes.at(helper.node).draining) claim -= helper.slots;
    }
    for (auto helper = helpers_.all().rbegin(); helper != helpers_.all().rend() && claim > 0; ++helper) {
        if (!helper->has_joined() || !stays(helper->node)) continue;
        const auto& there = members[helper->node];
        if (std::ranges::any_of(there, [&](const auto& group) { return group.second > spare[group.first]; })) continue;
        for (const auto& [group, count] : there) spare[group] -= count;
        claim -= helper->slots;
        drains_.ask_to_leave(helper->node, "other jobs wait for its slots", context_.settings().reclaim_time);
    }
}

}  // namespace ductile::core
