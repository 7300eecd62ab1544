#include "core/job/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

/// Most waits are over by then, and cost no message.
constexpr Duration time_to_first_question = std::chrono::seconds(1);
/// In a large job, whose waits are longer and whose every node answers.
constexpr Duration time_to_first_question_per_node = std::chrono::milliseconds(20);
constexpr int questions_per_timeout = 4;
constexpr Duration inspection_time = std::chrono::seconds(3);

}  // namespace

Watchdog Watchdog::begin(Context& context, JobId job, Duration timeout) {
    const auto nodes = static_cast<int>(context.job(job).nodes.size());
    const Duration wait = std::max(time_to_first_question, nodes * time_to_first_question_per_node);
    const Time first_question = context.after(std::min(wait, timeout / questions_per_timeout));
    return {job, timeout, context.now(), context.now(), first_question};
}

void Watchdog::receive(Context& context, const std::string& node, Inspection inspection,
                       const std::function<bool(MemberId)>& is_watched) {
    if (silent.erase(node) == 0) return;
    std::erase_if(inspection.members, [&](const Whereabouts& found) { return !is_watched(found.member); });
    if (std::exchange(seen[node], inspection.members) != inspection.members) advanced = asked;
    if (silent.empty()) context.touch();
}

bool Watchdog::has_expired(Context& context) {
    std::erase_if(silent, [&](const std::string& node) { return !context.pool().nodes.contains(node); });
    if (asked >= advanced + timeout) return silent.empty() || context.due(asked + inspection_time);
    if (!context.due(next_question)) return false;
    for (const auto& [member, process] : context.job(job).processes) silent.insert(process.node);
    context.send(silent, Inspect{job});
    asked = context.now();
    next_question = context.after(timeout / questions_per_timeout + Duration(1));
    return false;
}

bool Watchdog::is_newly_slow() { return advanced >= started + timeout && !std::exchange(is_slow, true); }

std::string Watchdog::describe_hindmost(const Context& context) const {
    if (!silent.empty()) return "no answer from " + name_some({silent.begin(), silent.end()});
    std::vector<Whereabouts> members;
    for (const auto& [node, found] : seen) members.insert(members.end(), found.begin(), found.end());
    if (members.empty()) return "no rank is left to wait for";
    const Whereabouts& hindmost = *std::ranges::min_element(members, {}, &Whereabouts::progress);
    std::vector<MemberId> late;
    for (const Whereabouts& found : members) {
        if (found.progress == hindmost.progress) late.push_back(found.member);
    }
    return fmt::format("{} {} {}", name_members(context.job(job), late), late.size() == 1 ? "is" : "are",
                       hindmost.place);
}

}  // namespace ductile::core
