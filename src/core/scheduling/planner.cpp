#include "core/scheduling/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/job/ending.hpp"
#include "core/job/measuring.hpp"
#include "core/job/recovery.hpp"
#include "core/job/resizing.hpp"
#include "core/job/size_requests.hpp"
#include "core/job/start.hpp"
#include "core/scheduling/mapping.hpp"
#include "core/scheduling/node_capacity.hpp"
#include "core/scheduling/placement.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

constexpr Duration submission_time = std::chrono::seconds(10);

/// Gives the largest group that can do with less its next smaller size. False when there is none.
bool step_down(std::vector<int>& sizes, const JobState& job) {
    std::optional<size_t> largest;
    for (size_t group = 0; group < sizes.size(); ++group) {
        if (sizes[group] > job.groups[group].wanted.min() && (!largest || sizes[group] > sizes[*largest]))
            largest = group;
    }
    if (!largest) return false;
    const SizeSet& wanted = job.groups[*largest].wanted;
    sizes[*largest] = wanted.at_most(sizes[*largest] - 1).value_or(wanted.min());
    return true;
}

/// What a job has spawned ends with its wall time.
std::optional<Duration> longest_stay(const Context& context, const Jobs& jobs, const Job& job) {
    const Lineage* lineage = lineage_of(job);
    const auto root = lineage != nullptr ? jobs.find(lineage->root) : jobs.end();
    return time_left(context, root != jobs.end() ? root->second : job);
}

Supply supply_of(Context& context, const Jobs& jobs) {
    const PoolState& pool = context.pool();
    Supply supply{.total = pool.slots, .free = pool.free_slots, .coming = coming_slots(context, jobs)};
    for (const JobId id : context.started_jobs()) {
        const Job& job = jobs.at(id);
        if (is_in<Closing>(job)) continue;
        const bool can_shrink = (is_undisturbed(job) || is_in<Resizing>(job)) && !is_resting(context, job);
        int places = 0;
        for (int group = 0; const int size : staying_sizes(pool, context.job(id))) {
            places += can_shrink ? std::min(size, context.job(id).group(group++).wanted.min()) : size;
        }
        supply.tenures.push_back({places * job.geometry.threads, longest_stay(context, jobs, job)});
    }
    return supply;
}

}  // namespace

void Planner::expect(const std::vector<std::string>& names, int slots) {
    const bool can_grow = !context_.settings().queue.scheduler.empty() || nodes_.awaits_any();
    // One job would wait for the slots of another, and that one for it.
    if (!can_grow && slots > context_.pool().slots) {
        throw Error(fmt::format("the jobs need {} together, and the hosts have {}; add a host, or pass --oversubscribe",
                                counted(slots, "slot"), context_.pool().slots));
    }
    const std::set<std::string> all(names.begin(), names.end());
    state_.joint_starts.push_back({all, all, context_.after(submission_time)});
}

void Planner::note_submission(const std::string& name) {
    for (JointStart& start : state_.joint_starts) start.missing.erase(name);
}

bool Planner::is_held_back(const Job& job) const {
    const auto names_it = [&job](const JointStart& start) { return start.names.contains(job.spec.name); };
    return is_in<Waiting>(job) && std::ranges::any_of(state_.joint_starts, names_it);
}

std::optional<Planner::Need> Planner::need_of(Job& job) const {
    if (is_held_back(job)) return std::nullopt;
    const JobState& state = context_.job(job.id);
    if (!is_in<Waiting>(job) && (!is_steady(job) || is_resting(context_, job))) return std::nullopt;
    // It holds out for its former sizes, and takes them by itself.
    if (is_relaunching(job) && is_resting(context_, job)) return std::nullopt;
    const bool draining = is_draining(context_.pool(), state);
    if (!draining && is_as_wanted(state, state.seats)) return retreat_of(job);

    Need need{&job, draining ? Purpose::drain : Purpose::request, {}, 0, context_.now()};
    if (job.size_request) need.since = job.size_request->since;
    if (is_in<Waiting>(job)) need.since = job.submitted;
    const std::vector<int> staying = staying_sizes(context_.pool(), state);
    for (size_t group = 0; group < staying.size(); ++group) {
        const SizeSet& wanted = state.groups[group].wanted;
        need.sizes.push_back(wanted.at_most(staying[group]).value_or(wanted.min()));
    }
    need.sizes = shaped_sizes({context_, job}, need.sizes);
    need.places = sum_of(need.sizes) - sum_of(staying);
    return need;
}

std::optional<Planner::Need> Planner::retreat_of(Job& job) const {
    Need need{&job, Purpose::retreat, {}, 0, context_.now()};
    for (int group = 0; group < std::ssize(context_.job(job.id).groups); ++group) {
        const int size = context_.job(job.id).group_size(group);
        const GrowthTrial* trial = growth_trial(job, group);
        const int enough = trial != nullptr ? trial->retreat.value_or(size) : size;
        need.sizes.push_back(context_.job(job.id).group(group).wanted.at_least(enough).value_or(size));
    }
    if (need.sizes != context_.job(job.id).group_sizes()) need.sizes = shaped_sizes({context_, job}, need.sizes);
    need.places = sum_of(need.sizes) - context_.job(job.id).size();
    return need.places < 0 ? std::optional(need) : std::nullopt;
}

void Planner::meet(const Need& need, int spare) {
    Job& job = *need.job;

    // Rather than resize twice, groups that would bid for spare slots take them at once.
    if (job.spec.growth == Growth::if_faster) spare = 0;
    spare = std::min(spare / job.geometry.threads, usable_places({context_, job}, true) - std::max(need.places, 0));
    std::vector<int> sizes = need.sizes;
    std::vector<Bid> bids;
    for (size_t group = 0; group < sizes.size(); ++group) {
        const SizeSet& wanted = context_.job(job.id).groups[group].wanted;
        const int slots = listens(job, static_cast<int>(group)) ? 0 : std::clamp(spare, 0, wanted.max() - sizes[group]);
        bids.push_back({0, sizes[group], wanted, slots});
    }
    if (spare > 0) std::ranges::transform(sizes, settle(bids, spare), sizes.begin(), std::plus());
    sizes = shaped_growth({context_, job}, need.sizes, sizes);

    ResizePlan plan = plan_resize({context_, job}, sizes);
    if (sizes != need.sizes && !fits({context_, job}, plan)) plan = plan_resize({context_, job}, need.sizes);
    if (is_in<Waiting>(job)) return start_job(context_, job, std::move(plan.newcomers));
    plan.purpose = need.purpose;
    plan.wanted_since = need.since;
    if (need.purpose == Purpose::drain) {
        plan.reason = "a node is leaving";
        tell_listeners(context_, job,
                       {.kind = NewsKind::reclaim,
                        .slots = static_cast<int>(plan.leavers.size()),
                        .time_left = drains_.deadline_for(job) - context_.now(),
                        .text = plan.reason});
    } else if (need.purpose == Purpose::retreat) {
        plan.reason = "more slots did not make it faster";
    } else {
        plan.reason = "asked for";
        if (job.size_request) plan.deadline = job.size_request->deadline;
    }
    begin_resize(context_, job, std::move(plan));
}

/// Whether the room cannot be found without another job's end, or for a job that waits to start, not even with it.
bool Planner::is_hopeless(const Need& need) const {
    const PoolState& pool = context_.pool();
    const Job& job = *need.job;
    if (job.spec.oversubscribe) return capacity_for({context_, job}) < sum_of(need.sizes);
    if (is_particular({context_, job})) {
        // Others' slots may be on nodes that are of no use to it, so they cannot be counted against it.
        const NodeCapacities capacities = capacities_when_alone({context_, job});
        return !sizes_near(wanted_sizes(context_.job(job.id)), need.sizes, totals_on(capacities, job.geometry));
    }
    int slots = capacity_for({context_, job}) - sum_of(staying_sizes(pool, context_.job(job.id)));
    if (is_in<Waiting>(job)) return need.places > slots;
    for (const auto& [id, other] : jobs_) {
        if (&other == need.job || is_in<Waiting>(other) || is_in<Closing>(other)) continue;
        const bool yields = need.purpose == Purpose::drain || other.spec.priority < need.job->spec.priority;
        for (int group = 0; const GroupSummary& summary : context_.job(id).groups) {
            const SizeSet& wanted = summary.wanted;
            const int size = context_.job(id).group_size(group++);
            slots -= std::min(size, yields ? wanted.min() : wanted.max()) * other.geometry.threads;
        }
    }
    return need.places > slots;
}

std::string Planner::explain_lack(const Need& need) const {
    const Job& job = *need.job;
    const std::string& scheduler = context_.settings().queue.scheduler;
    if (!scheduler.empty()) return describe_queue(context_.pool(), scheduler);
    const std::string misfit = is_particular({context_, job}) ? describe_misfit({context_, job}) : "";
    return describe_slots(context_.pool()) + (misfit.empty() ? "" : ", and " + misfit);
}

std::string Planner::explain_wait(const Need& need) const {
    if (!need.behind) return explain_lack(need);
    return fmt::format("{}; {} is due to start within {}, and a job whose --wall-time ends by then may go first",
                       explain_lack(need), need.behind->job->spec.name, format_duration(need.behind->start));
}

/// Says so if a group needs more slots than the nodes have to which it is confined, or its ranks are listed for.
std::optional<std::string> Planner::too_confined(const Need& need) const {
    const PoolState& pool = context_.pool();
    const JobSpec& spec = need.job->spec;
    const Geometry& geometry = need.job->geometry;
    const JobView view(context_, *need.job);
    if (auto obstacle = ListedNodes(view).obstacle(sum_of(need.sizes))) return obstacle;
    const int width = geometry.tile * geometry.threads;
    const std::vector<int> staying = staying_sizes(pool, context_.job(need.job->id));
    for (size_t group = 0; group < staying.size(); ++group) {
        const NodeNames nodes = confinement_of(view, static_cast<int>(group));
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
    if (!nodes_.awaits_any() && !has_queue && is_hopeless(need)) {
        if (is_particular({context_, job})) return give_up(need, explain_lack(need));
        const int tile = job.spec.tile;
        return give_up(need,
                       fmt::format("{}{}; add a node{}", explain_lack(need),
                                   tile > 1 ? fmt::format(", and it takes {} at a time on one node", tile) : "",
                                   need.purpose == Purpose::drain ? " first" : " or pass --oversubscribe to run"));
    }
    if (auto* waiting = std::get_if<Waiting>(&job.phase)) {
        if (lineage_of(job) == nullptr && !std::exchange(waiting->has_been_told, true)) {
            notify(
                context_, job,
                fmt::format("{} waits for {}: {}", job.spec.name, counted(need.slots(), "slot"), explain_wait(need)));
        }
        if (context_.due(job.submitted + job.spec.queue_timeout)) {
            return give_up(need, fmt::format("too few slots came free within {} (--queue-timeout); {}",
                                             format_duration(job.spec.queue_timeout), explain_wait(need)));
        }
    }
    if (!job.size_request) return;
    const Duration timeout = has_queue ? job.spec.queue_timeout : job.spec.resize_timeout;
    const Time deadline = job.size_request->deadline.value_or(job.size_request->since + timeout);
    if (!context_.due(deadline)) return;
    refuse_request(context_, job,
                   fmt::format("too few slots came free within {}; {}",
                               format_duration(deadline - job.size_request->since), explain_wait(need)));
}

void Planner::give_up(const Need& need, const std::string& cause) {
    Job& job = *need.job;
    if (job.size_request && !is_as_wanted(context_.job(job.id), context_.job(job.id).seats))
        return refuse_for_lack_of_room(context_, job, cause);
    if (is_in<Waiting>(job))
        return refuse_start(context_, job, fmt::format("cannot start {}: {}", counted(need.places, "rank"), cause));
    const std::string lack = need.places > 0 ? counted(need.slots(), "slot") : "room";
    drains_.give_up_on(job, fmt::format("{} needs {} elsewhere, but {}", job.spec.name, lack, cause));
}

std::vector<Applicant> Planner::apply_for(const std::vector<Need>& needs, const ReclaimCandidates& candidates) {
    const JobId first = needs.front().job->id;
    if (std::exchange(state_.first_in_line, first) != first) state_.first_since = context_.now();
    std::vector<Applicant> applicants;
    for (const Need& need : needs) {
        const Job& job = *need.job;
        const JobView view(context_, job);
        const bool is_shaped = job.spec.tile > 1 || is_particular(view) || has_exclusive_rival(view);
        Applicant applicant{.priority = job.spec.priority,
                            .needed = std::max(need.slots(), 0),
                            .outranks_only = need.purpose == Purpose::request && !is_in<Waiting>(job),
                            .time_left = longest_stay(context_, jobs_, job),
                            .needs_certain_nodes = is_shaped || names_nodes(job.spec),
                            .cannot_wait = need.purpose == Purpose::drain || lineage_of(job) != nullptr};
        if (is_shaped) applicant.needed = candidates.demand_of(job, need.sizes, applicant);
        applicants.push_back(applicant);
    }
    if (context_.due(state_.first_since + patience)) applicants.front().waited = patience;
    return applicants;
}

void Planner::review() {
    std::erase_if(state_.joint_starts,
                  [this](const JointStart& start) { return start.missing.empty() || context_.due(start.deadline); });
    if (nodes_.awaits_first_hosts()) return;
    const PoolState& pool = context_.pool();
    const int free = pool.free_slots;

    std::vector<Need> needs;
    for (auto& [id, job] : jobs_) {
        if (const auto need = need_of(job)) {
            // Whatever needs no slots, or may oversubscribe, goes ahead. That changes the pool, so start afresh.
            if ((need->places <= 0 || job.spec.oversubscribe) && has_room({context_, job}, need->sizes)) {
                const bool others_wait = std::ranges::any_of(jobs_, [&job = job](const auto& other) {
                    return &other.second != &job && is_in<Waiting>(other.second);
                });
                return meet(*need, others_wait ? 0 : free);
            }
            needs.push_back(*need);
        }
    }
    if (needs.empty()) {
        state_.first_in_line = 0;
        return offers_.review(free);
    }
    ReclaimCandidates candidates(context_, jobs_);
    for (const JobId id : context_.started_jobs()) {
        Job& job = jobs_.at(id);
        if (is_steady(job) && !is_resting(context_, job) && !need_of(job)) candidates.add(job);
    }
    std::ranges::stable_sort(needs, {}, &Need::since);
    const Admission admission = admit(apply_for(needs, candidates), candidates.all(), supply_of(context_, jobs_));
    const auto admitted = static_cast<int>(std::ranges::count(admission.admitted, true));
    for (size_t i = 0; i < needs.size(); ++i) {
        if (admission.admitted[i] && has_room({context_, *needs[i].job}, needs[i].sizes))
            return meet(needs[i], admission.spare_at_start / admitted);
    }
    std::vector<std::string> names;
    for (const size_t i : admission.reclaimed_for) names.push_back(needs[i].job->spec.name);
    if (!names.empty()) candidates.reclaim(admission.sizes, "slots are needed for " + name_some(names));
    for (Need& need : needs) {
        const auto& promise = admission.promise;
        if (promise && &need != &needs[promise->applicant] && need.slots() <= free)
            need.behind = Promised{needs[promise->applicant].job, promise->start};
        keep_waiting(need);
    }
    offers_.review(admission.spare);
}

void relaunch_if_it_fits(Context& context, Job& job) {
    const JobView view(context, job);
    const Restorable from = view.state.snapshots.restorable();
    if (!from.mark && !from.loss.empty()) return refuse_start(context, job, from.loss);
    if (capacity_for(view) == 0) return;
    const auto is_avoided = [&view](const Seat& seat) { return view.avoided.contains(seat.node); };
    for (const bool may_use_avoided : {false, true}) {
        std::vector<int> sizes = former_sizes(context, job);
        do {
            if (!has_room(view, sizes)) continue;
            Seats seats = plan_resize(view, sizes).newcomers;
            if (may_use_avoided || std::ranges::none_of(seats, is_avoided))
                return start_job(context, job, std::move(seats));
        } while (!is_resting(context, job) && step_down(sizes, view.state));
    }
}

}  // namespace ductile::core
