// Jobs whose shape asks more of a helper job than slots. Each lays claim to the nodes that it counts on, so that these
// are not given back while it waits for the rest.

#include <fmt/core.h>

#include <algorithm>

#include "core/job/ending.hpp"
#include "core/job/size_requests.hpp"
#include "core/queue/queue.hpp"
#include "core/queue/shapes.hpp"
#include "core/state/naming.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {

void Queue::add_claim(const Job& job, Balance& balance) const {
    const JobState& state = context_.job(job.id);
    const Geometry& geometry = job.geometry;
    NodeCapacities capacities =
        capacities_for({context_, job}, state.resize ? state.resize->after : state.seats, departures(context_, jobs_));
    std::ranges::sort(capacities, {},
                      [this](const NodeCapacity& capacity) { return context_.pool().nodes.at(capacity.node).order; });
    int held = 0;
    for (NodeCapacity& capacity : capacities) {
        if (!stays(capacity.node)) capacity.held = capacity.most = 0;
        if (balance.claimed.contains(capacity.node)) capacity.most = std::min(capacity.most, capacity.seated);
        held += capacity.held;
    }
    capacities = with_pending(std::move(capacities), {context_, job}, helpers_.all());
    const SizeSet in_reach = totals_on(capacities, geometry);

    const std::vector<SizeSet> wanted = wanted_sizes(state);
    std::vector<int> ambition;
    for (int group = 0; group < std::ssize(wanted); ++group) {
        const SizeSet& sizes = wanted[static_cast<size_t>(group)];
        ambition.push_back(sizes.at_most(ambition_of(job, group)).value_or(sizes.min()));
    }
    const auto within_reach = sizes_near(wanted, ambition, in_reach);
    Claim& claim = balance.claims[job.id];
    claim.is_short = !within_reach;

    const int width = geometry.step * geometry.threads;
    int most = sum_of(ambition);
    int usual = usual_slots();
    if (settings().idle_only) {
        const int at_hand = in_reach.empty() ? 0 : in_reach.max();
        most = std::min(most, survey_.others_wait() ? held : at_hand + survey_.idle_slots(width) / geometry.threads);
        if (!claim.is_short) usual = std::min(usual, survey_.largest_idle(width));
    }
    auto goal = sizes_near(wanted, ambition, geometry.totals.intersect(SizeSet::between(1, most)));
    if (!goal) goal = within_reach ? within_reach : sizes_near(wanted, ambition, geometry.totals);
    if (!goal) return;

    const int total = sum_of(*goal);
    if (!in_reach.contains(total)) {
        NodeNames known(settings().allocation_hosts.begin(), settings().allocation_hosts.end());
        known.erase("localhost");
        for (const Helper& helper : helpers_.all()) {
            if (helper.has_joined()) known.emplace(host_of(helper.node));
        }
        claim.next = next_order(capacities, {context_, job}, total, usual, known);
    }
    if (claim.next && settings().idle_only && !claim.is_short && claim.next->slots > survey_.largest_idle(width)) {
        claim.next.reset();
    }
    balance.claimed.merge(
        claims_on(capacities, geometry, claim.next || !within_reach ? total : std::min(total, sum_of(*within_reach))));
}

void Queue::refuse_unobtainable(const Balance& balance) {
    // In a shared pool, other jobs may yet make room.
    if (!context_.pool().is_private || nodes_.awaits_any()) return;
    for (const auto& [id, claim] : balance.claims) {
        Job& job = jobs_.at(id);
        if (!claim.is_short || claim.next || !job.size_request || is_in<Waiting>(job)) continue;
        refuse_request(context_, job,
                       fmt::format("no further helper job would make room: {}, and {}", describe_slots(context_.pool()),
                                   describe_misfit({context_, job})));
    }
}

std::optional<Duration> Queue::time_needed() const {
    std::optional<Duration> longest;
    for (const auto& [id, job] : jobs_) {
        // What a job has spawned ends with its wall time.
        if (lineage_of(job)) continue;
        const auto left = time_left(context_, job);
        if (!left) return std::nullopt;
        longest = std::max(longest.value_or(Duration()), *left);
    }
    return longest;
}

}  // namespace ductile::core
