#include "core/spawn/ended_peers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ductile::core {
namespace {

constexpr size_t remembered_endings = 1000;

std::string describe(const JobWithheld& withheld) {
    return fmt::format("it has ended with status {} before it began", withheld.status);
}

}  // namespace

std::string describe_ending(const JobState& job, const std::string& cause) {
    if (job.snapshots.is_suspended) return "it was suspended";
    return cause.empty() ? "it has ended" : "it has ended: " + cause;
}

void EndedPeers::receive(const JobWithheld& withheld) {
    if (state_.withheld.size() == remembered_endings) state_.withheld.erase(state_.withheld.begin());
    state_.withheld[withheld.name.full] = withheld;
}

void EndedPeers::review() {
    for (const auto& [id, job] : jobs_) {
        const auto* closing = std::get_if<Closing>(&job.phase);
        if (closing == nullptr || std::holds_alternative<Reservation>(job.origin)) continue;
        Ending& ending = state_.endings.try_emplace(id, Ending{names_of(job), "", false, last_job_}).first->second;
        ending.refusal = describe_ending(context_.job(id), closing->cause);
        ending.is_clean = closing->status == 0 || context_.job(id).snapshots.is_suspended;
        for (auto& [name, withheld] : state_.withheld) std::erase(withheld.company, job.spec.name);
    }
    const auto age = [](const auto& entry) { return entry.second.last_job; };
    while (state_.endings.size() > remembered_endings)
        state_.endings.erase(std::ranges::min_element(state_.endings, {}, age));
}

std::optional<std::string> EndedPeers::refusal_of(const Job& caller, const std::string& name) const {
    for (auto entry = state_.endings.rbegin(); entry != state_.endings.rend(); ++entry) {
        const Ending& ending = entry->second;
        if (is_called(caller, name, ending.names) && caller.id <= ending.last_job) return ending.refusal;
    }
    for (const auto& [its_name, withheld] : state_.withheld) {
        if (withheld.name.matches(name) && std::ranges::count(withheld.company, caller.spec.name) > 0)
            return describe(withheld);
    }
    return std::nullopt;
}

std::optional<std::string> EndedPeers::refusal_of_any(const Job& server, bool is_timed) const {
    const size_t parts = context_.pool().is_private ? 1 : context_.settings().coupled_jobs;
    const auto may_call = [&server](const auto& job) { return job.first != server.id && !is_in<Closing>(job.second); };
    if (parts == 0 || state_.endings.size() + state_.withheld.size() + 1 < parts) return std::nullopt;
    if (std::ranges::any_of(jobs_, may_call)) return std::nullopt;

    const std::string alone = "no other is left";
    for (const auto& [id, ending] : state_.endings) {
        if (!ending.is_clean) return fmt::format("{}; as for {}, {}", alone, ending.names.full, ending.refusal);
    }
    for (const auto& [name, withheld] : state_.withheld) {
        if (withheld.status != 0) return fmt::format("{}; as for {}, {}", alone, name, describe(withheld));
    }
    return is_timed ? std::nullopt : std::optional(alone);
}

}  // namespace ductile::core
