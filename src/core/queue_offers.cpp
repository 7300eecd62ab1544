#include "core/queue_offers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/offers.hpp"
#include "core/placement.hpp"

namespace ductile::core {
namespace {

const GroupSummary& summary_of(const Job& job, int group) { return job.state().groups[static_cast<size_t>(group)]; }

bool can_grow_now(const PoolState& pool, const Job& job) {
    return job.is_steady() && !job.is_resting() && !is_draining(pool, job.state()) &&
           satisfies(job.state().seats, wanted_sizes(job.state()));
}

}  // namespace

void QueueOffers::receive(Job& job, const GroupBids& bid) {
    const auto found = offers_.find({job.id(), bid.group});
    const bool is_open = found != offers_.end() && found->second.id == bid.offer;
    if (!is_open && bid.slots == 0) return;
    if (!is_open) return refuse_bid(job, bid, "it has ended, or this group never had it");
    Offer& offer = found->second;
    if (offer.goal > 0) return refuse_bid(job, bid, "it has been bid on already");
    if (const auto objection = objection_to_terms(job, bid, offer.slots)) return refuse_bid(job, bid, *objection);

    if (bid.slots == 0) {
        context_.record(OfferClosed{job.id(), offer.id, 0, "it was declined"});
        offers_.erase(found);
        return;
    }
    offer.slots = bid.slots;
    offer.goal = offer.wanted.at_most(job.state().group_size(bid.group) + bid.slots).value_or(1);
    offer.deadline = context_.after(job.spec().queue_timeout);
}

int QueueOffers::goal_of(const Job& job, int group) const {
    const auto found = offers_.find({job.id(), group});
    return found == offers_.end() ? 0 : found->second.goal;
}

void QueueOffers::keep_sizes(const Job& job) {
    for (int group = 0; group < std::ssize(job.state().groups); ++group) {
        if (!job.listens(group) || goal_of(job, group) > 0) continue;
        if (offers_.contains({job.id(), group})) close({job.id(), group}, "it was withdrawn, as a node is leaving");
        offers_[{job.id(), group}] = {.deadline = context_.after(job.spec().queue_timeout),
                                      .wanted = summary_of(job, group).wanted,
                                      .goal = job.state().group_size(group)};
    }
}

void QueueOffers::refuse_all(const std::string& cause) {
    while (!offers_.empty()) close(offers_.begin()->first, cause);
}

void QueueOffers::open(Job& job, int group) {
    // What the pool has to spare is offered first, by the pool.
    if (!can_grow_now(context_.state(), job) || usable_places(context_.state(), job, true) > 0) return;
    if (std::exchange(last_survey_[{job.id(), group}], survey_.number()) == survey_.number()) return;
    const GroupSummary& summary = summary_of(job, group);
    const int size = job.state().group_size(group);
    const Geometry& geometry = job.geometry();
    const int idle = survey_.idle_slots(geometry.step * geometry.threads) / geometry.threads;
    const int room = std::min(idle, geometry.totals.max() - job.state().size());
    const int slots = summary.wanted.at_most(size + room).value_or(size) - size;
    if (slots == 0) return;
    const Duration time = context_.settings().offer_time;
    offers_[{job.id(), group}] = {next_id_, slots, context_.after(time), summary.wanted};
    context_.record(OfferMade{job.id(), next_id_, summary.name, slots});
    job.tell(group, {.id = next_id_++, .slots = slots, .time_left = time, .text = context_.settings().queue.scheduler});
}

void QueueOffers::grow(Job& job, int group, Offer& offer) {
    const PoolState& pool = context_.state();
    const bool others_wait = std::ranges::any_of(jobs_, [](const auto& other) { return other.second.is_waiting(); });
    if (others_wait || !can_grow_now(pool, job)) return;
    const int size = job.state().group_size(group);
    const std::vector<int> now = group_sizes(job.state());
    std::vector<int> sizes = now;
    sizes[static_cast<size_t>(group)] =
        offer.wanted.at_most(std::min(offer.goal, size + usable_places(pool, job, true))).value_or(size);
    sizes = shaped_growth(pool, job, now, sizes);
    const int reached = sizes[static_cast<size_t>(group)];
    if (reached <= size) return;

    ResizePlan plan = plan_resize(pool, job, sizes);
    if (plan.breaks_shape) return;
    plan.purpose = Purpose::offer;
    plan.reason = "took the slots of a helper job";
    plan.wanted_since = offer.deadline - job.spec().queue_timeout;
    job.resize(std::move(plan));
    offer.granted += reached - size;
    if (offer.id != 0) job.tell(group, {.kind = NewsKind::granted, .id = offer.id, .slots = reached - size});
}

std::optional<std::string> QueueOffers::end_of(const GroupKey& key, const Offer& offer) const {
    const auto found = jobs_.find(key.first);
    if (found == jobs_.end() || found->second.is_closing()) return "the job has ended";
    const Job& job = found->second;
    if (!(summary_of(job, key.second).wanted == offer.wanted)) return "other sizes were asked for";
    if (job.is_resting()) return "a resize has failed";
    if (offer.goal == 0) {
        if (!context_.due(offer.deadline)) return std::nullopt;
        return fmt::format("it expired after {}", format_duration(context_.settings().offer_time));
    }
    if (can_grow_now(context_.state(), job) && job.state().group_size(key.second) >= offer.goal) return "";
    if (context_.settings().queue.idle_only && survey_.others_wait()) return "other jobs wait for those slots";
    if (!context_.due(offer.deadline)) return std::nullopt;
    return fmt::format("no helper job started within {} (--queue-timeout)", format_duration(job.spec().queue_timeout));
}

void QueueOffers::close(GroupKey key, const std::string& cause) {
    const Offer offer = std::move(offers_.extract(key).mapped());
    context_.touch();
    if (offer.id == 0) return;
    context_.record(OfferClosed{key.first, offer.id, offer.granted, offer.granted > 0 ? "" : cause});
    if (cause.empty() || !jobs_.contains(key.first)) return;
    jobs_.at(key.first).tell(key.second, {.kind = offer.goal > 0 ? NewsKind::refused : NewsKind::offer_withdrawn,
                                          .id = offer.id,
                                          .slots = std::max(offer.slots - offer.granted, 0),
                                          .text = cause});
}

void QueueOffers::review() {
    for (const auto& [key, offer] : std::map(offers_)) {
        if (const auto cause = end_of(key, offer)) close(key, *cause);
    }
    std::erase_if(last_survey_, [this](const auto& entry) { return !jobs_.contains(entry.first.first); });
    for (auto& [id, job] : jobs_) {
        for (int group = 0; group < std::ssize(job.state().groups); ++group) {
            if (goal_of(job, group) > 0) grow(job, group, offers_.at({id, group}));
            if (job.listens(group) && !offers_.contains({id, group})) open(job, group);
        }
    }
}

}  // namespace ductile::core
