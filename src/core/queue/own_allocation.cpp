#include "core/queue/own_allocation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// For dismissed agents to remove their files: the scheduler kills what is left on their nodes without a warning.
constexpr Duration farewell_time = std::chrono::milliseconds(500);

}  // namespace

std::vector<std::string> OwnAllocation::held() const {
    std::vector<std::string> hosts = context_.settings().queue.allocation_hosts;
    std::erase_if(hosts, [this](const std::string& host) { return state_.returned.contains(host); });
    return hosts;
}

void OwnAllocation::review(int surplus) {
    const QueueSettings& settings = context_.settings().queue;
    const PoolState& pool = context_.pool();
    if (state_.shrink_at && context_.due(*state_.shrink_at)) {
        state_.shrink_at.reset();
        ShrinkAllocation order{held()};
        for (const Host& host : state_.leaving) std::erase(order.kept, host.name);
        context_.send(shell_link, order);
    }
    if (settings.allocation_hosts.empty() || settings.keep_allocation || !pool.is_private || jobs_.empty()) return;

    Job& job = jobs_.begin()->second;
    state_.occupied.merge(nodes_of(context_.job(job.id).seats));
    // All that one shrink frees goes at once, since some sites let a job shrink only once.
    if (is_shrinking() || !is_steady(job) || context_.job(job.id).processes.size() > context_.job(job.id).seats.size())
        return;
    const auto is_needed = [&](const std::string& name) {
        return pool.nodes.contains(name) && pool.nodes.at(name).used == 0 && snapshots_of(context_, job).needs(name);
    };
    if (std::ranges::any_of(held(), is_needed)) return;
    std::vector<std::string> kept;
    for (const std::string& name : held()) {
        const auto node = pool.nodes.find(name);
        if (node == pool.nodes.end() || node->second.used > 0 || node->second.slots > surplus) continue;
        // It may have the last copy of a snapshot, now that others have gone.
        if (is_needed(name) || state_.occupied.erase(name) == 0) continue;
        surplus -= node->second.slots;
        if (std::ranges::count(settings.returnable_hosts, name) == 0) {
            kept.push_back(name);
            continue;
        }
        state_.leaving.push_back({name, node->second.slots});
        nodes_.dismiss(name, "it goes back to the scheduler");
        state_.shrink_at = context_.after(farewell_time);
    }
    if (kept.empty()) return;
    say_kept(kept, settings.scheduler.empty()          ? "Ductile changes no batch job without --scheduler"
                   : settings.returnable_hosts.empty() ? "its scheduler takes nothing back from a running job"
                                                       : "the job's script runs there");
}

void OwnAllocation::receive(const ShrinkAnswered& answer) {
    std::vector<std::string> names;
    for (const Host& host : state_.leaving) names.push_back(host.name);
    if (answer.error.empty()) {
        state_.returned.insert(names.begin(), names.end());
        context_.record(AllocationShrunk{names});
    } else {
        say_kept(names, answer.error);
        if (!jobs_.empty()) nodes_.launch_again(state_.leaving);
    }
    state_.leaving.clear();
}

void OwnAllocation::say_kept(const std::vector<std::string>& hosts, const std::string& cause) {
    context_.record(AllocationKept{hosts, cause});
    for (auto& [id, job] : jobs_) {
        notify(context_, job,
               fmt::format("cannot give back {}, which batch job {} holds idle: {}", name_some(hosts),
                           context_.settings().queue.allocation, cause));
    }
}

}  // namespace ductile::core
