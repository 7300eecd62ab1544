#include "core/state/naming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace ductile::core {
namespace {

std::optional<std::string> name_rank(const Seats& seats, MemberId member) {
    for (size_t rank = 0; rank < seats.size(); ++rank) {
        const Seat& seat = seats[rank];
        if (seat.member != member) continue;
        return seat.index ? fmt::format("process {} on {}", *seat.index, seat.node)
                          : fmt::format("rank {} on {}", rank, seat.node);
    }
    return std::nullopt;
}

}  // namespace

std::string name_member(const JobState& job, MemberId member) {
    if (const auto name = name_rank(job.seats, member)) return *name;
    if (const auto name = job.resize ? name_rank(job.resize->after, member) : std::nullopt) return "new " + *name;
    const auto process = job.processes.find(member);
    if (process == job.processes.end()) return fmt::format("member {}", member);
    return fmt::format("member {} on {}", member, process->second.node);
}

std::string name_members(const JobState& job, const std::vector<MemberId>& members) {
    // To name one takes a search, so those that are only counted go without.
    std::vector<std::string> names(members.size());
    for (size_t i = 0; i < std::min(names.size(), most_names_shown); ++i) names[i] = name_member(job, members[i]);
    return name_some(std::move(names));
}

std::string describe_slots(const PoolState& pool) {
    int total = 0;
    std::vector<std::string> nodes;
    for (const auto& [name, node] : pool.nodes) {
        if (node.draining) continue;
        total += node.slots;
        nodes.push_back(fmt::format("{} {}/{}", name, node.used, node.slots));
    }
    if (nodes.empty()) return "no node is there to use";
    return fmt::format("{} exist{} ({})", counted(total, "slot"), total == 1 ? "s" : "", name_some(nodes));
}

std::string describe_queue(const PoolState& pool, const std::string& scheduler) {
    std::map<std::string, HelperState> waiting = pool.helpers;
    for (const auto& [name, node] : pool.nodes) waiting.erase(node.ticket);
    const auto known = std::ranges::find_if(waiting, [](const auto& helper) { return !helper.second.reason.empty(); });
    if (known == waiting.end()) return fmt::format("they are asked of {}", scheduler);
    return fmt::format("they are asked of {}, where helper job {} waits ({})", scheduler, known->second.id,
                       known->second.reason);
}

std::string describe_exit(const MemberExited& exited) {
    if (!exited.start_error.empty()) return "could not be started: " + exited.start_error;
    if (exited.signal == 0) return fmt::format("exited with status {}", exited.status);
    return fmt::format("was killed by signal {} ({})", exited.signal, strsignal(exited.signal));
}

}  // namespace ductile::core
