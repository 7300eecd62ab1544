#include "core/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "core/berths.hpp"
#include "core/naming.hpp"
#include "core/placement.hpp"

namespace ductile::core {

std::optional<Planner::Need> Planner::need_of(Job& job) const {
    const JobState& state = job.state();
    if (!job.is_waiting() && (!job.is_steady() || job.is_resting())) return std::nullopt;
    // It holds out for its former sizes, and takes them by itself.
    if (job.is_relaunching() && job.is_resting()) return std::nullopt;
    const bool draining = is_draining(context_.state(), state);
    if (!draining && is_as_wanted(state, state.seats)) return retreat_of(job);

    Need need{&job, draining ? Purpose::drain : Purpose::wish, {}, 0, context_.now()};
    if (job.wish()) need.since = job.wish()->since();
    if (job.is_waiting()) need.since = job.submitted();
    const std::vector<int> staying = staying_sizes(context_.state(), state);
    for (size_t group = 0; group < staying.size(); ++group) {
        const SizeSet& wanted = state.groups[group].wanted;
        need.sizes.push_back(wanted.at_most(staying[group]).value_or(wanted.min()));
    }
    need.sizes = shaped_sizes(context_.state(), job, need.sizes);
    need.places = sum_of(need.sizes) - sum_of(staying);
    return need;
}

std::optional<Planner::Need> Planner::retreat_of(Job& job) const {
    Need need{&job, Purpose::retreat, {}, 0, context_.now()};
    for (int group = 0; group < std::ssize(job.state().groups); ++group) {
        const int size = job.state().group_size(group);
        const GrowthTrial* trial = job.trial(group);
        const int enough = trial != nullptr ? trial->retreat().value_or(size) : size;
        need.sizes.push_back(job.state().groups[static_cast<size_t>(group)].wanted.at_least(enough).value_or(size));
    }
    if (need.sizes != group_sizes(job.state())) need.sizes = shaped_sizes(context_.state(), job, need.sizes);
    need.places = sum_of(need.sizes) - job.state().size();
    return need.places < 0 ? std::optional(need) : std::nullopt;
}

void Planner::meet(const Need& need, int spare) {
    Job& job = *need.job;
    const PoolState& pool = context_.state();

    // Rather than resize twice, groups that would bid for spare slots take them at once.
    if (job.spec().growth == Growth::if_faster) spare = 0;
    spare = std::min(spare / job.geometry().threads, usable_places(pool, job, true) - std::max(need.places, 0));
    std::vector<int> sizes = need.sizes;
    std::vector<Bid> bids;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const SizeSet& wanted = job.state().groups[group].wanted;
        const int slots = job.listens(static_cast<int>(group)) ? 0 : std::clamp(spare, 0, wanted.max() - sizes[group]);
        bids.push_back({0, sizes[group], wanted, slots});
    }
    if (spare > 0) std::ranges::transform(sizes, settle(bids, spare), sizes.begin(), std::plus());
    sizes = shaped_growth(pool, job, need.sizes, sizes);

    ResizePlan plan = plan_resize(pool, job, sizes);
    if (sizes != need.sizes && !fits(pool, job, plan)) plan = plan_resize(pool, job, need.sizes);
    if (job.is_waiting()) return job.start(std::move(plan.newcomers));
    plan.purpose = need.purpose;
    plan.wanted_since = need.since;
    if (need.purpose == Purpose::drain) {
        plan.reason = "a node is leaving";
        job.tell_listeners({.kind = NewsKind::reclaim,
                            .slots = static_cast<int>(plan.leavers.size()),
                            .time_left = drains_.deadline_for(job) - context_.now(),
                            .text = plan.reason});
    } else if (need.purpose == Purpose::retreat) {
        plan.reason = "more slots did not make it faster";
    } else {
        plan.reason = "asked for";
        if (job.wish()) plan.deadline = job.wish()->deadline();
    }
    job.resize(std::move(plan));
}

/// Whether the room cannot be found without another job's end, or for a job that waits to start, not even with it.
bool Planner::is_hopeless(const Need& need) const {
    const PoolState& pool = context_.state();
    const Job& job = *need.job;
    if (job.spec().oversubscribe) return capacity_for(pool, job) < sum_of(need.sizes);
    if (is_particular(job)) {
        // Others' slots may be on nodes that are of no use to it, so they cannot be counted against it.
        const Berths berths = berths_for(pool, job, job.state().seats, all_others(pool, job));
        return !sizes_near(wanted_sizes(job.state()), need.sizes, totals_on(berths, job.geometry()));
    }
    int slots = capacity_for(pool, job) - sum_of(staying_sizes(pool, job.state()));
    if (job.is_waiting()) return need.places > slots;
    for (const auto& [id, other] : jobs_) {
        if (&other == need.job || other.is_waiting() || other.is_closing()) continue;
        const bool yields = need.purpose == Purpose::drain || other.spec().priority < need.job->spec().priority;
        for (size_t group = 0; group < other.state().groups.size(); ++group) {
            const SizeSet& wanted = other.state().groups[group].wanted;
            const int size = other.state().group_size(static_cast<int>(group));
            slots -= std::min(size, yields ? wanted.min() : wanted.max()) * other.geometry().threads;
        }
    }
    return need.places > slots;
}

std::string Planner::explain_lack(const Need& need) const {
    const Job& job = *need.job;
    const std::string& scheduler = context_.settings().queue.scheduler;
    if (!scheduler.empty()) return describe_queue(context_.state(), scheduler);
    const std::string misfit = is_particular(job) ? describe_misfit(context_.state(), job) : "";
    return describe_slots(context_.state()) + (misfit.empty() ? "" : ", and " + misfit);
}

/// Says so if a group needs more slots than the nodes have to which it is confined.
std::optional<std::string> Planner::too_confined(const Need& need) const {
    const PoolState& pool = context_.state();
    const JobSpec& spec = need.job->spec();
    const Geometry& geometry = need.job->geometry();
    const int width = geometry.tile * geometry.threads;
    const std::vector<int> staying = staying_sizes(pool, need.job->state());
    for (size_t group = 0; group < staying.size(); ++group) {
        const NodeNames nodes = confinement_of(pool, *need.job, static_cast<int>(group));
        int slots = 0;
        for (const std::string& node : nodes) slots += pool.nodes.at(node).slots / width * width;
        if (nodes.empty() || need.sizes[group] - staying[group] <= slots / geometry.threads) continue;
        return fmt::format("group {} may only use {}, with {}", spec.groups[group].name,
                           name_some({nodes.begin(), nodes.end()}), counted(slots, "slot"));
    }
    return std::nullopt;
}

void Planner::keep_waiting(const Need& need) {
    Job& job = *need.job;
    if (const auto cause = too_confined(need); cause && !nodes_.awaits_any()) return give_up(need, *cause);
    const bool has_queue = !context_.settings().queue.scheduler.empty();
    const std::string slots = explain_lack(need);
    if (!nodes_.awaits_any() && !has_queue && is_hopeless(need)) {
        if (is_particular(job)) return give_up(need, slots);
        const int tile = job.spec().tile;
        return give_up(need,
                       fmt::format("{}{}; add a node{}", slots,
                                   tile > 1 ? fmt::format(", and it takes {} at a time on one node", tile) : "",
                                   need.purpose == Purpose::drain ? " first" : " or pass --oversubscribe to run"));
    }
    if (job.is_waiting()) {
        if (!job.descent() && told_to_wait_.insert(job.id()).second) {
            job.notify(fmt::format("{} waits for {}: {}", job.spec().name, counted(need.slots(), "slot"), slots));
        }
        if (context_.due(job.submitted() + job.spec().queue_timeout)) {
            return give_up(need, fmt::format("too few slots came free within {} (--queue-timeout); {}",
                                             format_duration(job.spec().queue_timeout), slots));
        }
    }
    if (!job.wish()) return;
    const Duration timeout = has_queue ? job.spec().queue_timeout : job.spec().resize_timeout;
    const Time deadline = job.wish()->deadline().value_or(job.wish()->since() + timeout);
    if (!context_.due(deadline)) return;
    job.refuse_wish(
        fmt::format("too few slots came free within {}; {}", format_duration(deadline - job.wish()->since()), slots));
}

void Planner::give_up(const Need& need, const std::string& cause) {
    Job& job = *need.job;
    if (job.wish() && !is_as_wanted(job.state(), job.state().seats)) return job.refuse_wish(cause);
    if (job.is_waiting()) return job.end(1, fmt::format("cannot start {}: {}", counted(need.places, "rank"), cause));
    const std::string lack = need.places > 0 ? counted(need.slots(), "slot") : "room";
    drains_.give_up_on(job, fmt::format("{} needs {} elsewhere, but {}", job.spec().name, lack, cause));
}

std::vector<Applicant> Planner::apply_for(const std::vector<Need>& needs, const Tenants& tenants) {
    const JobId first = needs.empty() ? 0 : needs.front().job->id();
    if (std::exchange(first_in_line_, first) != first) first_since_ = context_.now();
    std::vector<Applicant> applicants;
    for (const Need& need : needs) {
        Applicant applicant{.priority = need.job->spec().priority,
                            .needed = std::max(need.slots(), 0),
                            .outranks_only = need.purpose == Purpose::wish && !need.job->is_waiting()};
        applicant.needed = tenants.demand_of(*need.job, need.sizes, applicant);
        applicants.push_back(applicant);
    }
    if (!needs.empty() && context_.due(first_since_ + patience)) applicants.front().waited = patience;
    return applicants;
}

void Planner::review() {
    if (nodes_.awaits_first_hosts()) return;
    std::erase_if(told_to_wait_, [this](JobId id) { return !jobs_.contains(id); });
    const PoolState& pool = context_.state();
    const int free = free_slots(pool);

    std::vector<Need> needs;
    Tenants tenants(context_, jobs_);
    for (auto& [id, job] : jobs_) {
        if (const auto need = need_of(job)) {
            // Whatever needs no slots, or may oversubscribe, goes ahead. That changes the pool, so start afresh.
            if ((need->places <= 0 || job.spec().oversubscribe) && has_room(pool, job, need->sizes)) {
                const bool others_wait = std::ranges::any_of(jobs_, [&job = job](const auto& other) {
                    return &other.second != &job && other.second.is_waiting();
                });
                return meet(*need, others_wait ? 0 : free);
            }
            needs.push_back(*need);
        } else if (job.is_steady() && !job.is_resting()) {
            tenants.add(job);
        }
    }

    std::ranges::stable_sort(needs, {}, &Need::since);
    const Admission admission = admit(apply_for(needs, tenants), tenants.all(), free, coming_slots(pool, jobs_));
    const auto admitted = static_cast<int>(std::ranges::count(admission.admitted, true));
    for (size_t i = 0; i < needs.size(); ++i) {
        if (admission.admitted[i] && has_room(pool, *needs[i].job, needs[i].sizes))
            return meet(needs[i], admission.spare / admitted);
    }
    std::vector<std::string> names;
    for (const size_t i : admission.reclaimed_for) names.push_back(needs[i].job->spec().name);
    if (!names.empty()) tenants.reclaim(admission.sizes, "slots are needed for " + name_some(names));
    for (const Need& need : needs) keep_waiting(need);
    offers_.review(admission.spare);
}

}  // namespace ductile::core
