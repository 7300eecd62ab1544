#include "core/queue_allocation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/naming.hpp"

namespace ductile::core {
namespace {

/// For dismissed agents to remove their files: the scheduler kills what is left on their nodes without a warning.
constexpr Duration farewell_time = std::chrono::milliseconds(500);

}  // namespace

void OwnAllocation::review(int surplus) {
    const QueueSettings& settings = context_.settings().queue;
    const PoolState& pool = context_.state();
    if (shrink_at_ && context_.due(*shrink_at_)) {
        shrink_at_.reset();
        ShrinkAllocation order{held_};
        for (const Host& host : leaving_) std::erase(order.kept, host.name);
        context_.send(shell_link, order);
    }
    if (held_.empty() || settings.keep_allocation || !pool.is_private || jobs_.empty()) return;

    const Job& job = jobs_.begin()->second;
    occupied_.merge(nodes_of(job.state().seats));
    // All that one shrink frees goes at once, since some sites let a job shrink only once.
    if (is_shrinking() || !job.is_steady() || job.state().processes.size() > job.state().seats.size()) return;
    const auto is_needed = [&](const std::string& name) {
        return pool.nodes.contains(name) && pool.nodes.at(name).used == 0 && job.snapshots().needs(name);
    };
    if (std::ranges::any_of(held_, is_needed)) return;
    std::vector<std::string> kept;
    for (const std::string& name : held_) {
        const auto node = pool.nodes.find(name);
        if (node == pool.nodes.end() || node->second.used > 0 || node->second.slots > surplus) continue;
        // It may have the last copy of a snapshot, now that others have gone.
        if (is_needed(name) || occupied_.erase(name) == 0) continue;
        surplus -= node->second.slots;
        if (std::ranges::count(settings.returnable_hosts, name) == 0) {
            kept.push_back(name);
            continue;
        }
        leaving_.push_back({name, node->second.slots});
        nodes_.dismiss(name, "it goes back to the scheduler");
        shrink_at_ = context_.after(farewell_time);
    }
    if (kept.empty()) return;
    say_kept(kept, settings.scheduler.empty()          ? "Ductile changes no batch job without --scheduler"
                   : settings.returnable_hosts.empty() ? "its scheduler takes nothing back from a running job"
                                                       : "the job's script runs there");
}

void OwnAllocation::receive(const ShrinkAnswered& answer) {
    std::vector<std::string> names;
    for (const Host& host : leaving_) names.push_back(host.name);
    if (answer.error.empty()) {
        for (const std::string& name : names) std::erase(held_, name);
        context_.record(AllocationShrunk{names});
    } else {
        say_kept(names, answer.error);
        if (!jobs_.empty()) nodes_.launch_again(leaving_);
    }
    leaving_.clear();
}

void OwnAllocation::say_kept(const std::vector<std::string>& hosts, const std::string& cause) {
    context_.record(AllocationKept{hosts, cause});
    for (auto& [id, job] : jobs_) {
        job.notify(fmt::format("cannot give back {}, which batch job {} holds idle: {}", name_some(hosts),
                               context_.settings().queue.allocation, cause));
    }
}

}  // namespace ductile::core
