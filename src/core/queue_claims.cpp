// Jobs whose shape asks more of a helper job than slots. Each lays claim to the nodes that it counts on, so that these
// are not given back while it waits for the rest.

#include <fmt/core.h>

#include <algorithm>

#include "core/naming.hpp"
#include "core/queue.hpp"
#include "core/queue_shapes.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {

void Queue::add_claim(const Job& job, Balance& balance) const {
    const JobState& state = job.state();
    const Geometry& geometry = job.geometry();
    Berths berths =
        berths_for(context_.state(), job, state.resize ? state.resize->after : state.seats, departures(jobs_));
    std::ranges::sort(berths, {}, [this](const Berth& berth) { return context_.state().nodes.at(berth.node).order; });
    int held = 0;
    for (Berth& berth : berths) {
        if (!stays(berth.node)) berth.held = berth.most = 0;
        if (balance.claimed.contains(berth.node)) berth.most = std::min(berth.most, berth.seated);
        held += berth.held;
    }
    berths = with_pending(std::move(berths), job, helpers_.all());
    const SizeSet in_reach = totals_on(berths, geometry);

    const std::vector<SizeSet> wanted = wanted_sizes(state);
    std::vector<int> ambition;
    for (int group = 0; group < std::ssize(wanted); ++group) {
        const SizeSet& sizes = wanted[static_cast<size_t>(group)];
        ambition.push_back(sizes.at_most(ambition_of(job, group)).value_or(sizes.min()));
    }
    const auto within_reach = sizes_near(wanted, ambition, in_reach);
    Claim& claim = balance.claims[job.id()];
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
        claim.next = next_order(berths, job, total, usual, known);
    }
    if (claim.next && settings().idle_only && !claim.is_short && claim.next->slots > survey_.largest_idle(width)) {
        claim.next.reset();
    }
    balance.claimed.merge(
        claims_on(berths, geometry, claim.next || !within_reach ? total : std::min(total, sum_of(*within_reach))));
}

void Queue::refuse_unobtainable(const Balance& balance) {
    // In a shared pool, other jobs may yet make room.
    if (!context_.state().is_private || nodes_.awaits_any()) return;
    for (const auto& [id, claim] : balance.claims) {
        Job& job = jobs_.at(id);
        if (!claim.is_short || claim.next || !job.wish() || job.is_waiting()) continue;
        job.refuse_wish(fmt::format("no further helper job would make room: {}, and {}",
                                    describe_slots(context_.state()), describe_misfit(context_.state(), job)));
    }
}

std::optional<Duration> Queue::time_needed() const {
    std::optional<Duration> longest;
    for (const auto& [id, job] : jobs_) {
        // What a job has spawned ends with its wall time.
        if (job.descent()) continue;
        const auto left = job.time_left();
        if (!left) return std::nullopt;
        longest = std::max(longest.value_or(Duration()), *left);
    }
    return longest;
}

}  // namespace ductile::core
