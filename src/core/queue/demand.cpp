#include "core/queue/demand.hpp"

#include <algorithm>

#include "core/job/ending.hpp"
#include "core/job/measuring.hpp"
#include "core/job/recovery.hpp"
#include "core/job/size_requests.hpp"
#include "core/queue/shapes.hpp"
#include "core/scheduling/node_capacity.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {
namespace {

/// A further helper job is submitted while fewer nodes than these wait: for more than the jobs' minimum, and in all.
constexpr int most_hopeful_requests = 16;
constexpr int most_requests = 1000;

void add(int& total, int slots) { total = std::min(total + std::max(slots, 0), SizeSet::max_size); }

}  // namespace

int Demand::ambition_of(const Job& job, int group) const {
    const SizeSet& wanted = context_.job(job.id).group(group).wanted;
    const int size = count_in_group(context_.job(job.id).future_seats(), group);
    if (is_relaunching(job)) return former_sizes(context_, job)[static_cast<size_t>(group)];
    // Until it runs, a job has not said whether it listens. One that rests would leave new slots idle.
    if (is_in<Waiting>(job) || is_resting(context_, job)) return size;
    if (listens(job, group)) return std::max(size, offers_.goal_of(job, group));
    if (const GrowthTrial* trial = growth_trial(job, group)) return std::max(size, trial->reach(wanted));
    return wanted.max();
}

void Demand::add_demand(const Job& job, Balance& balance) const {
    const JobState& state = context_.job(job.id);
    std::vector<int> held(state.groups.size());
    for (const std::span<const Seat> neighbours : stretches_of(state.future_seats())) {
        if (!stays(neighbours.front().node)) continue;
        for (const Seat& seat : neighbours) ++held[static_cast<size_t>(seat.group)];
    }
    for (size_t group = 0; group < held.size(); ++group) {
        const SizeSet& wanted = state.groups[group].wanted;
        int ambition = ambition_of(job, static_cast<int>(group));
        if (settings().idle_only) {
            const int coming = survey_.others_wait() ? 0 : balance.coming;
            ambition = std::min(ambition, held[group] + balance.free + coming + survey_.idle_slots(balance.tile));
            // Slots that have been given up for others are not taken again.
            if (survey_.others_wait()) ambition = std::min(ambition, held[group]);
        }
        add(balance.needed, wanted.min() - held[group]);
        add(balance.wanted, wanted.at_most(ambition).value_or(wanted.min()) - held[group]);
    }
}

/// For a job whose shape asks more of a helper job than slots. It lays claim to the nodes that it counts on, so that
/// these are not given back while it waits for the rest.
void Demand::add_claim(const Job& job, Balance& balance) const {
    const JobState& state = context_.job(job.id);
    const Geometry& geometry = job.geometry;
    NodeCapacities capacities = capacities_for({context_, job}, state.future_seats(), departures(context_, jobs_));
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
        if (claim.next) claim.next->is_needed = claim.is_short;
    }
    if (claim.next && settings().idle_only && !claim.is_short && claim.next->slots > survey_.largest_idle(width)) {
        claim.next.reset();
    }
    balance.claimed.merge(
        claims_on(capacities, geometry, claim.next || !within_reach ? total : std::min(total, sum_of(*within_reach))));
}

Balance Demand::take() const {
    const PoolState& pool = context_.pool();
    Balance balance;
    std::map<std::string, int> taken;
    for (const auto& [id, job] : jobs_) {
        if (is_in<Closing>(job)) continue;
        if (!is_particular({context_, job})) {
            balance.tile = std::max(balance.tile, job.spec.tile);
        } else if (is_in<Waiting>(job) || state_.elastic.contains(id)) {
            add_claim(job, balance);
        }
        for (const std::span<const Seat> neighbours : stretches_of(context_.job(job.id).future_seats())) {
            taken[neighbours.front().node] += job.geometry.threads * static_cast<int>(neighbours.size());
            if (job.spec.shape.exclusive) balance.claimed.insert(neighbours.front().node);
        }
    }
    for (const auto& [name, node] : pool.nodes) {
        if (node.draining) add(balance.displaced, taken[name]);
        if (!stays(name)) continue;
        add(balance.claimed.contains(name) ? balance.claimed_free : balance.free,
            (node.slots - taken[name]) / balance.tile * balance.tile);
    }
    for (const Helper& helper : helpers_.all()) {
        if (helper.has_joined()) continue;
        if (!helpers_.is_being_submitted(helper)) ++balance.requests;
        if (!balance.claimed.empty() && balance.claimed.contains(pending_name(helper))) continue;
        add(balance.coming, helper.order.slots / balance.tile * balance.tile);
    }
    for (const auto& [id, job] : jobs_) {
        if (balance.claims.contains(id)) continue;
        if (is_in<Waiting>(job) || (state_.elastic.contains(id) && !is_in<Closing>(job))) add_demand(job, balance);
    }
    return balance;
}

std::optional<HelperOrder> Demand::order_for(const Balance& balance) const {
    const auto may_ask = [&balance](bool is_needed) {
        return balance.requests < (is_needed ? most_requests : most_hopeful_requests);
    };
    for (const auto& [id, claim] : balance.claims) {
        if (claim.next && may_ask(claim.is_short)) return claim.next;
    }
    const int tile = balance.tile;
    const int lacking = balance.wanted - balance.free - balance.coming;
    const bool is_needed = balance.needed > balance.free + balance.coming;
    if (lacking <= 0 || !may_ask(is_needed)) return std::nullopt;

    int slots = std::min(std::max(usual_slots() / tile, 1), (lacking + tile - 1) / tile) * tile;
    if (settings().idle_only && !is_needed) slots = std::min(slots, survey_.largest_idle(tile));
    return slots > 0 ? std::optional(HelperOrder{.slots = slots, .is_needed = is_needed}) : std::nullopt;
}

std::optional<Duration> Demand::time_needed() const {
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
