#include "core/scheduling/offers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "core/job/measuring.hpp"
#include "core/job/resizing.hpp"
#include "core/job/spread.hpp"
#include "core/scheduling/placement.hpp"

namespace ductile::core {
namespace {

constexpr Duration reoffer_time = std::chrono::seconds(30);
/// Slots come free one by one as a job's processes exit. Waiting for the rest saves a resize for each.
constexpr Duration gathering_time = std::chrono::milliseconds(250);
constexpr size_t closed_offers_kept = 4096;

/// The policy counts slots; whether they make whole tiles shows only as one job after another takes its own.
std::vector<int> sizes_with(const JobView& job, const std::map<int, int>& slots_by_group, bool each_must_fit) {
    std::vector<int> sizes = job.state.group_sizes();
    int room = usable_places(job, true);
    for (const auto& [group, slots] : slots_by_group) {
        const auto index = static_cast<size_t>(group);
        const int size = sizes[index];
        std::vector<int> most = sizes;
        most[index] =
            job.state.group(group).wanted.at_most(size + std::min(slots / job.geometry.threads, room)).value_or(size);
        most = shaped_growth(job, sizes, most);
        if (!each_must_fit || fits(job, plan_resize(job, most))) sizes = most;
        room -= sizes[index] - size;
    }
    return sizes;
}

}  // namespace

std::optional<std::string> objection_to_terms(const JobState& job, const GroupBids& bid, int offered) {
    if (bid.slots < 0 || bid.slots > offered) {
        return fmt::format("the bid is for {}, and {} offered", counted(bid.slots, "slot"),
                           offered == 1 ? "1 was" : fmt::format("{} were", offered));
    }
    if (bid.slots == 0) return std::nullopt;
    if (!std::isfinite(bid.gain) || bid.gain <= 0) return fmt::format("a gain of {} is no speed-up factor", bid.gain);
    const int size = job.group_size(bid.group);
    const SizeSet& wanted = job.group(bid.group).wanted;
    if (wanted.at_most(size + bid.slots) > size) return std::nullopt;
    return fmt::format("{} more than {} reach none of the sizes {}", counted(bid.slots, "slot"), size,
                       wanted.to_string());
}

void refuse_bid(Context& context, const Job& job, const GroupBids& bid, const std::string& cause) {
    tell(context, job, bid.group,
         {.kind = NewsKind::refused,
          .id = bid.offer,
          .slots = bid.slots,
          .text = fmt::format("cannot bid on offer {}: {}", bid.offer, cause)});
}

OfferId make_offer(Context& context, const Job& job, int group, int slots, const std::string& source) {
    const OfferId id = context.new_offer();
    context.record(OfferMade{job.id, id, context.job(job.id).group(group).name, slots});
    tell(context, job, group, {.id = id, .slots = slots, .time_left = context.settings().offer_time, .text = source});
    return id;
}

std::vector<int> Offers::growths_of(const Job& job, int spare) const {
    const JobState& state = context_.job(job.id);
    std::vector<int> growths(state.groups.size());
    if (spare == 0 || !is_steady(job) || !is_as_wanted(state, state.seats)) return growths;
    const JobView view(context_, job);
    const std::vector<int> now = state.group_sizes();
    std::map<NodeNames, int> places;  // By confinement, as it takes a look at all nodes to find them.
    for (int group = 0; group < std::ssize(now); ++group) {
        const int size = state.group_size(group);
        const SizeSet& wanted = state.group(group).wanted;
        if (size == wanted.max()) continue;
        if (places.empty() && (is_resting(context_, job) || is_draining(context_.pool(), state))) break;
        const auto [known, is_new] = places.try_emplace(confinement_of(view, group));
        if (is_new) known->second = offerable_places(view, group);
        int room = std::min(spare / job.geometry.threads, known->second);
        if (const GrowthTrial* trial = growth_trial(job, group)) room = std::min(room, trial->reach(wanted) - size);
        const auto index = static_cast<size_t>(group);
        std::vector<int> most = now;
        most[index] = wanted.at_most(size + room).value_or(size);
        growths[index] = shaped_growth(view, now, most)[index] - size;
    }
    return growths;
}

std::optional<std::string> Offers::objection_to(const Job& job, const GroupBids& bid) const {
    const auto offer = state_.open.find(bid.offer);
    if (offer == state_.open.end() && state_.closed.contains(bid.offer)) return state_.closed.at(bid.offer);
    if (offer == state_.open.end() || offer->second.group != GroupKey(job.id, bid.group)) {
        return "it has ended, or this group never had it";
    }
    if (offer->second.bid) return "it has been bid on already";
    return objection_to_terms(context_.job(job.id), bid, offer->second.slots);
}

void Offers::receive(Job& job, const GroupBids& bid) {
    if (const auto objection = objection_to(job, bid)) {
        // Declining an offer that is gone anyway is no mistake.
        if (bid.slots == 0 && !state_.open.contains(bid.offer)) return;
        return refuse_bid(context_, job, bid, *objection);
    }
    state_.open.at(bid.offer).bid = bid;
    context_.touch();
}

void Offers::review(int spare) {
    std::erase_if(state_.passed, [this](const auto& passed) { return context_.due(passed.second.until); });
    for (auto& [group, passed] : state_.passed) passed.slots = std::min(passed.slots, context_.pool().free_slots);

    withdraw_stale(spare);
    if (spare > std::exchange(state_.last_spare, spare) && !state_.gathered_at)
        state_.gathered_at = context_.now() + gathering_time;
    if (state_.gathered_at && context_.due(*state_.gathered_at)) state_.gathered_at.reset();
    if (state_.open.empty() && state_.gathered_at) return;
    if (state_.open.empty()) open_round(spare);
    const bool answered =
        std::all_of(state_.open.begin(), state_.open.end(), [](const auto& o) { return o.second.bid.has_value(); });
    if (answered || context_.due(state_.opened + context_.settings().offer_time)) settle_round(spare);
}

void Offers::withdraw_stale(int spare) {
    std::map<JobId, std::vector<int>> growths;
    for (const auto& [id, offer] : std::map(state_.open)) {
        const auto job = jobs_.find(offer.group.first);
        if (job == jobs_.end() || !is_steady(job->second)) {
            close(id, 0, "it was withdrawn, as the job is resizing or ending");
            continue;
        }
        if (!growths.contains(job->first)) growths[job->first] = growths_of(job->second, spare);
        if (growths[job->first].at(static_cast<size_t>(offer.group.second)) < offer.slots) {
            close(id, 0, "it was withdrawn, as its slots have left the pool with their node or are needed elsewhere");
        }
    }
}

void Offers::open_round(int spare) {
    state_.opened = context_.now();
    for (auto& [job_id, job] : jobs_) {
        if (job.launch.listeners.empty()) continue;
        const std::vector<int> growths = growths_of(job, spare);
        for (const int group : job.launch.listeners) {
            const int slots = growths.at(static_cast<size_t>(group));
            const auto passed = state_.passed.find({job_id, group});
            if (slots <= (passed == state_.passed.end() ? 0 : passed->second.slots)) continue;
            state_.open[make_offer(context_, job, group, slots)] = {{job_id, group}, slots};
        }
    }
}

void Offers::settle_round(int spare) {
    std::vector<GroupKey> bidders;
    std::vector<Bid> bids;
    const auto enter = [&](const Job& job, int group, int slots, std::optional<double> gain) {
        if (slots == 0) return;
        const int size = context_.job(job.id).group_size(group);
        bidders.emplace_back(job.id, group);
        // A program counts places for its processes, and the policy counts slots.
        const int threads = job.geometry.threads;
        bids.push_back({job.spec.priority, size * threads, context_.job(job.id).group(group).wanted.times(threads),
                        slots * threads, gain});
    };
    for (const auto& [id, offer] : state_.open) {
        if (offer.bid) enter(jobs_.at(offer.group.first), offer.group.second, offer.bid->slots, offer.bid->gain);
    }
    for (const auto& [id, job] : jobs_) {
        const std::vector<int> growths = growths_of(job, spare);
        for (int group = 0; group < std::ssize(growths); ++group) {
            const int slots = listens(job, group) ? 0 : growths[static_cast<size_t>(group)];
            const GrowthTrial* trial = growth_trial(job, group);
            enter(job, group, slots, trial != nullptr ? trial->gain(slots) : std::nullopt);
            // A job has one speed, so only one of its groups can be on trial.
            if (trial != nullptr && slots > 0) break;
        }
    }

    std::map<GroupKey, int> granted = grant(bidders, settle(bids, spare));
    for (const auto& [id, offer] : std::map(state_.open)) {
        const int slots = granted[offer.group];
        state_.passed[offer.group] = {offer.slots - slots, context_.after(reoffer_time)};
        if (!offer.bid) {
            close(id, 0, fmt::format("it expired after {}", format_duration(context_.settings().offer_time)));
        } else if (offer.bid->slots == 0) {
            close(id, 0, "it was declined");
        } else {
            close(id, slots, slots == 0 ? "other bids won its slots" : "");
        }
    }
}

std::map<Offers::GroupKey, int> Offers::grant(const std::vector<GroupKey>& bidders, const std::vector<int>& won) {
    std::map<JobId, std::map<int, int>> winnings;
    for (size_t i = 0; i < bidders.size(); ++i) {
        if (won[i] > 0) winnings[bidders[i].first][bidders[i].second] = won[i];
    }
    std::map<GroupKey, int> granted;
    for (const auto& [id, slots] : winnings) {
        Job& job = jobs_.at(id);
        const JobView view(context_, job);
        std::vector<int> sizes = sizes_with(view, slots, false);
        // Another may just have taken the nodes to which one of its groups is confined.
        if (!fits(view, plan_resize(view, sizes))) sizes = sizes_with(view, slots, true);
        for (const auto& [group, count] : slots)
            granted[{id, group}] = sizes[static_cast<size_t>(group)] - view.state.group_size(group);
        if (sizes == view.state.group_sizes()) continue;
        ResizePlan plan = plan_resize(view, sizes);
        plan.purpose = Purpose::offer;
        plan.reason = "took free slots";
        plan.wanted_since = state_.opened;
        begin_resize(context_, job, std::move(plan));
    }
    return granted;
}

void Offers::close(OfferId id, int granted, const std::string& cause) {
    const Offer offer = state_.open.extract(id).mapped();
    const auto [job_id, group] = offer.group;
    context_.record(OfferClosed{job_id, id, granted, cause});
    const bool was_bid_on = offer.bid && offer.bid->slots > 0;
    state_.closed[id] = was_bid_on ? "it has been bid on already" : cause;
    if (state_.closed.size() > closed_offers_kept) state_.closed.erase(state_.closed.begin());

    if (!jobs_.contains(job_id) || (offer.bid && !was_bid_on)) return;
    const NewsKind kind = granted > 0 ? NewsKind::granted : was_bid_on ? NewsKind::refused : NewsKind::offer_withdrawn;
    tell(context_, jobs_.at(job_id), group,
         {.kind = kind, .id = id, .slots = granted > 0 ? granted : offer.slots, .text = cause});
}

}  // namespace ductile::core
