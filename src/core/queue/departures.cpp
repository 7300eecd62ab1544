#include "core/queue/departures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace ductile::core {
namespace {

/// How long before its end a helper job's replacement is submitted, and it is drained even without one. A short helper
/// job gets a half and an eighth of its time.
constexpr Duration longest_lead = std::chrono::minutes(15);
constexpr Duration longest_last_call = std::chrono::minutes(2);
/// The end is known only to about this much.
constexpr Duration uncertainty = std::chrono::minutes(1);

}  // namespace

void Departures::replace_expiring(NodeNames& expiring, std::optional<Time> parent_ends, QueueOffers& offers) const {
    expiring.clear();
    const auto needed = demand.time_needed();
    std::vector<const Helper*> due;
    for (const Helper& helper : helpers.all()) {
        if (!helper.has_joined() || !helper.expires || !demand.stays(helper.node)) continue;
        // Another would last no longer.
        if (parent_ends && *parent_ends - *helper.expires <= uncertainty) continue;
        if (needed && context.now() + *needed <= *helper.expires) continue;
        if (!context.due(*helper.expires - std::min(longest_lead, (*helper.expires - *helper.started) / 2))) continue;
        expiring.insert(helper.node);
        due.push_back(&helper);
    }
    if (due.empty()) return;

    const Balance balance = demand.take();
    // A drain drops the resize that is under way, so all nodes of a replacement are waited for.
    const bool is_arriving =
        std::ranges::any_of(helpers.all(), [](const Helper& one) { return one.started && !one.has_joined(); });
    int room = is_arriving ? 0 : balance.free + balance.claimed_free - balance.displaced;
    for (const Helper* helper : due) {
        const int used = context.pool().nodes.at(helper->node).used;
        const Duration last_call = std::min(longest_last_call, (*helper->expires - *helper->started) / 8);
        if (used > std::max(room, 0) && !context.due(*helper->expires - last_call)) continue;
        room -= used;
        for (const auto& [id, job] : jobs) {
            if (context.job(job.id).nodes.contains(context.id_of(helper->node))) offers.keep_sizes(job);
        }
        drains.begin(helper->node, fmt::format("helper job {} is near its time limit", helper->id),
                     *helper->expires - context.now() + uncertainty, true);
    }
}

void Departures::yield_to_others(int claim, const Returns& returns) const {
    const PoolState& pool = context.pool();
    // How many members each group can do without, and where they are.
    std::map<std::pair<JobId, int>, int> spare;
    std::map<std::string, std::map<std::pair<JobId, int>, int>> members;
    for (const auto& [id, job] : jobs) {
        const JobState& state = context.job(job.id);
        for (int group = 0; group < std::ssize(state.groups); ++group) {
            spare[{id, group}] = -state.group(group).wanted.min();
        }
        for (const Seat& seat : state.future_seats()) {
            ++members[seat.node][{id, seat.group}];
            if (demand.stays(seat.node)) ++spare[{id, seat.group}];
        }
    }
    for (const Helper& helper : helpers.all()) {
        if (helper.has_joined() && pool.nodes.at(helper.node).draining) claim -= helper.order.slots;
    }
    for (auto helper = helpers.all().rbegin(); helper != helpers.all().rend() && claim > 0; ++helper) {
        if (!helper->has_joined() || !demand.stays(helper->node) || !returns.can_go_alone(*helper)) continue;
        const auto& there = members[helper->node];
        if (std::ranges::any_of(there, [&](const auto& group) { return group.second > spare[group.first]; })) continue;
        for (const auto& [group, count] : there) spare[group] -= count;
        claim -= helper->order.slots;
        drains.begin(helper->node, "other jobs wait for its slots", context.settings().reclaim_time, false);
    }
}

}  // namespace ductile::core
