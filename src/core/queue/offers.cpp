#include "core/queue/offers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/job/resizing.hpp"
#include "core/scheduling/offers.hpp"
#include "core/scheduling/placement.hpp"

namespace ductile::core {
namespace {

bool can_grow_now(Context& context, const Job& job) {
    const JobState& state = context.job(job.id);
    return is_steady(job) && !is_resting(context, job) && !is_draining(context.pool(), state) &&
           satisfies(state.seats, wanted_sizes(state));
}

}  // namespace

bool QueueOffers::receive(Job& job, const GroupBids& bid) {
    const auto found = state_.offers.find({job.id, bid.group});
    if (found == state_.offers.end() || found->second.id != bid.offer) return false;
    Offer& offer = found->second;
    const auto objection =
        offer.goal > 0 ? "it has been bid on already" : objection_to_terms(context_.job(job.id), bid, offer.slots);
    if (objection) {
        refuse_bid(context_, job, bid, *objection);
    } else if (bid.slots == 0) {
        context_.record(OfferClosed{job.id, *offer.id, 0, "it was declined"});
        state_.offers.erase(found);
    } else {
        offer.slots = bid.slots;
        offer.goal = offer.wanted.at_most(context_.job(job.id).group_size(bid.group) + bid.slots).value_or(1);
        offer.deadline = context_.after(job.spec.queue_timeout);
    }
    return true;
}

int QueueOffers::goal_of(const Job& job, int group) const {
    const auto found = state_.offers.find({job.id, group});
    return found == state_.offers.end() ? 0 : found->second.goal;
}

void QueueOffers::keep_sizes(const Job& job) {
    for (int group = 0; group < std::ssize(context_.job(job.id).groups); ++group) {
        if (!listens(job, group) || goal_of(job, group) > 0) continue;
        if (state_.offers.contains({job.id, group})) close({job.id, group}, "it was withdrawn, as a node is leaving");
        state_.offers[{job.id, group}] = {.deadline = context_.after(job.spec.queue_timeout),
                                          .wanted = context_.job(job.id).group(group).wanted,
                                          .goal = context_.job(job.id).group_size(group)};
    }
}

void QueueOffers::refuse_all(const std::string& cause) {
    while (!state_.offers.empty()) close(state_.offers.begin()->first, cause);
}

void QueueOffers::open(Job& job, int group) {
    // What the pool has to spare is offered first, by the pool.
    if (!can_grow_now(context_, job) || usable_places({context_, job}, true) > 0) return;
    if (std::exchange(state_.last_survey[{job.id, group}], survey_.number()) == survey_.number()) return;
    const GroupSummary& summary = context_.job(job.id).group(group);
    const int size = context_.job(job.id).group_size(group);
    const Geometry& geometry = job.geometry;
    const int idle = survey_.idle_slots(geometry.step * geometry.threads) / geometry.threads;
    const int room = std::min(idle, geometry.totals.max() - context_.job(job.id).size());
    const int slots = summary.wanted.at_most(size + room).value_or(size) - size;
    if (slots == 0) return;
    const OfferId id = make_offer(context_, job, group, slots, context_.settings().queue.scheduler);
    state_.offers[{job.id, group}] = {id, slots, context_.after(context_.settings().offer_time), summary.wanted};
}

void QueueOffers::grow(Job& job, int group, Offer& offer) {
    const bool others_wait = std::ranges::any_of(jobs_, [](const auto& other) { return is_in<Waiting>(other.second); });
    if (others_wait || !can_grow_now(context_, job)) return;
    const int size = context_.job(job.id).group_size(group);
    const std::vector<int> now = context_.job(job.id).group_sizes();
    std::vector<int> sizes = now;
    sizes[static_cast<size_t>(group)] =
        offer.wanted.at_most(std::min(offer.goal, size + usable_places({context_, job}, true))).value_or(size);
    sizes = shaped_growth({context_, job}, now, sizes);
    const int reached = sizes[static_cast<size_t>(group)];
    // The group may be confined to other nodes than those with free slots.
    if (reached <= size || !has_room({context_, job}, sizes)) return;

    ResizePlan plan = plan_resize({context_, job}, sizes);
    if (plan.breaks_shape) return;
    plan.purpose = Purpose::offer;
    plan.reason = "took the slots of a helper job";
    plan.wanted_since = offer.deadline - job.spec.queue_timeout;
    begin_resize(context_, job, std::move(plan));
    // After a dropped resize the same slots are taken again.
    offer.granted = std::min(offer.granted + reached - size, offer.slots);
    if (offer.id) tell(context_, job, group, {.kind = NewsKind::granted, .id = *offer.id, .slots = reached - size});
}

std::optional<std::string> QueueOffers::end_of(const GroupKey& key, const Offer& offer) const {
    const auto found = jobs_.find(key.first);
    if (found == jobs_.end() || is_in<Closing>(found->second)) return "the job has ended";
    const Job& job = found->second;
    if (!(context_.job(job.id).group(key.second).wanted == offer.wanted)) return "other sizes were asked for";
    if (is_resting(context_, job)) return "a resize has failed";
    if (offer.goal == 0) {
        if (!context_.due(offer.deadline)) return std::nullopt;
        return fmt::format("it expired after {}", format_duration(context_.settings().offer_time));
    }
    if (can_grow_now(context_, job) && context_.job(job.id).group_size(key.second) >= offer.goal) return "";
    if (context_.settings().queue.idle_only && survey_.others_wait()) return "other jobs wait for those slots";
    if (!context_.due(offer.deadline)) return std::nullopt;
    return fmt::format("no helper job started within {} (--queue-timeout)", format_duration(job.spec.queue_timeout));
}

void QueueOffers::close(GroupKey key, const std::string& cause) {
    const Offer offer = std::move(state_.offers.extract(key).mapped());
    context_.touch();
    if (!offer.id) return;
    context_.record(OfferClosed{key.first, *offer.id, offer.granted, offer.granted > 0 ? "" : cause});
    if (cause.empty() || !jobs_.contains(key.first)) return;
    tell(context_, jobs_.at(key.first), key.second,
         {.kind = offer.goal > 0 ? NewsKind::refused : NewsKind::offer_withdrawn,
          .id = *offer.id,
          .slots = std::max(offer.slots - offer.granted, 0),
          .text = cause});
}

void QueueOffers::review() {
    for (const auto& [key, offer] : std::map(state_.offers)) {
        if (const auto cause = end_of(key, offer)) close(key, *cause);
    }
    std::erase_if(state_.last_survey, [this](const auto& entry) { return !jobs_.contains(entry.first.first); });
    for (auto& [id, job] : jobs_) {
        for (int group = 0; group < std::ssize(context_.job(job.id).groups); ++group) {
            if (goal_of(job, group) > 0) grow(job, group, state_.offers.at({id, group}));
            if (listens(job, group) && !state_.offers.contains({id, group})) open(job, group);
        }
    }
}

}  // namespace ductile::core
