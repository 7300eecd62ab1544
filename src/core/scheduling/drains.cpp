#include "core/scheduling/drains.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/job/resizing.hpp"
#include "core/job/suspension.hpp"
#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// For a move to begin, before a job whose last nodes are taken away suspends itself.
constexpr Duration time_to_find_room = std::chrono::seconds(2);

}  // namespace

bool needs_node(Context& context, Jobs& jobs, const std::string& node) {
    return std::ranges::any_of(jobs, [&](auto& job) { return snapshots_of(context, job.second).needs(node); });
}

void Drains::remove(const RemoveNode& request, LinkId link) {
    const PoolState& pool = context_.pool();
    if (!pool.nodes.contains(request.node)) {
        throw InputError(fmt::format("cannot remove {}: pool {} has no such node; {}", request.node, pool.name,
                                     describe_slots(pool)));
    }
    begin(request.node, "it was removed", request.within, request.force).waiters.push_back(link);
}

Drains::Drain& Drains::begin(const std::string& node, const std::string& cause, Duration within, bool forced) {
    const Time deadline = context_.after(within);
    const auto [entry, is_new] = drains_.try_emplace(node, Drain{cause, context_.now(), deadline});
    Drain& drain = entry->second;
    drain.deadline = std::min(drain.deadline, deadline);
    drain.forced = drain.forced || forced;
    if (!is_new) return drain;

    context_.record(NodeDraining{node, cause});
    for (auto& [id, job] : jobs_) {
        if (context_.job(id).nodes.contains(context_.id_of(node))) stop_resting(context_, job);
        // A resize that would end with ranks on the node only costs time.
        if (context_.job(id).future_nodes().contains(context_.id_of(node)))
            abandon_resize(context_, job, fmt::format("node {} is leaving", node));
    }
    return drain;
}

NodeNames Drains::leaving_nodes_of(const Job& job) const {
    return context_.names_of(context_.job(job.id).nodes - context_.pool().staying);
}

Time Drains::deadline_for(const Job& job) const {
    Time deadline = Time::max();
    for (const std::string& node : leaving_nodes_of(job)) {
        if (drains_.contains(node)) deadline = std::min(deadline, drains_.at(node).deadline);
    }
    return deadline;
}

bool Drains::loses_all_nodes(const Job& job) const {
    return std::ranges::all_of(context_.job(job.id).seats,
                               [this](const Seat& seat) { return drains_.contains(seat.node); });
}

/// How long an evicted node has left is only a guess, so a job does not wait long for other nodes.
void Drains::suspend_stragglers(const std::string& node, const Drain& drain) {
    for (auto& [id, job] : jobs_) {
        if (job.spec.snapshot_dir.empty() || !context_.job(id).nodes.contains(context_.id_of(node))) continue;
        if (attempt_of(job) && attempt_of(job)->is_committed()) continue;
        if ((!attempt_of(job) && loses_all_nodes(job) && context_.due(drain.since + time_to_find_room)) ||
            context_.due(drain.since + (drain.deadline - drain.since) / 2)) {
            suspend_itself(context_, job, fmt::format("it loses {}, as {}", node, drain.cause), drain.deadline);
        }
    }
}

void Drains::give_up_on(const Job& job, const std::string& cause) {
    for (const std::string& node : leaving_nodes_of(job)) {
        if (!drains_.contains(node) || !(drains_.at(node).forced || loses_all_nodes(job))) continue;
        if (suspend_itself(context_, jobs_.at(job.id), fmt::format("it loses {}, as {}", node, drains_.at(node).cause),
                           drains_.at(node).deadline))
            return;
    }
    for (const std::string& node : leaving_nodes_of(job)) {
        if (drains_.contains(node) && !drains_.at(node).forced) keep(node, cause);
    }
}

void Drains::keep(const std::string& node, const std::string& cause) {
    context_.record(NodeKept{node, cause});
    for (auto& [id, job] : jobs_) {
        const ResizeAttempt* attempt = attempt_of(job);
        if (attempt && attempt->plan.purpose == Purpose::drain && attempt->nodes.contains(context_.id_of(node))) {
            abandon_resize(context_, job, fmt::format("node {} stays", node));
        }
    }
    end(node, 1, fmt::format("cannot remove {}: {}", node, cause));
}

void Drains::end(const std::string& node, int status, const std::string& message) {
    const Drain drain = std::move(drains_.extract(node).mapped());
    for (const LinkId link : drain.waiters) context_.finish(link, status, message);
}

std::string Drains::describe_stragglers(const std::string& node) const {
    std::vector<std::string> names;
    for (auto& [id, job] : jobs_) {
        if (!context_.pool().members_on(context_.job(id), node).empty()) {
            names.push_back(job.spec.name);
        } else if (snapshots_of(context_, job).needs(node)) {
            names.push_back("the snapshot of " + job.spec.name);
        }
    }
    const Drain& drain = drains_.at(node);
    return fmt::format("{} did not move off it within {}", name_some(names),
                       format_duration(drain.deadline - drain.since));
}

void Drains::review() {
    for (const auto& [node, drain] : std::map(drains_)) {
        const auto found = context_.pool().nodes.find(node);
        if (!drain.expulsion.empty()) {
            if (found == context_.pool().nodes.end()) end(node, 0, drain.expulsion);
        } else if (found == context_.pool().nodes.end()) {
            end(node, 1, fmt::format("{} was lost before it was empty", node));
        } else if (found->second.used == 0 && !needs_node(context_, jobs_, node)) {
            nodes_.dismiss(node, drain.cause);
            end(node, 0, "");
        } else if (context_.due(drain.deadline)) {
            const std::string stragglers = describe_stragglers(node);
            if (!drain.forced) {
                keep(node, stragglers + "; give it longer with --within, or end it with --force");
                continue;
            }
            nodes_.expel(node, fmt::format("{}, and {}", drain.cause, stragglers));
            drains_.at(node).expulsion = fmt::format("{} was removed by force: {}", node, stragglers);
        } else if (drain.forced) {
            suspend_stragglers(node, drain);
        }
    }
}

}  // namespace ductile::core
