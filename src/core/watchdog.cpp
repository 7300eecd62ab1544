#include "core/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/naming.hpp"

namespace ductile::core {
namespace {

/// Most waits are over by then, and cost no message.
constexpr Duration time_to_first_question = std::chrono::seconds(1);
constexpr int questions_per_timeout = 4;
constexpr Duration inspection_time = std::chrono::seconds(3);

}  // namespace

Watchdog::Watchdog(Context& context, JobId job, Duration timeout)
    : job_(job),
      timeout_(timeout),
      started_(context.now()),
      advanced_(started_),
      next_question_(context.after(std::min(time_to_first_question, timeout / questions_per_timeout))) {}

void Watchdog::receive(Context& context, const std::string& node, Inspection inspection,
                       const std::function<bool(MemberId)>& is_watched) {
    if (silent_.erase(node) == 0) return;
    std::erase_if(inspection.members, [&](const Whereabouts& found) { return !is_watched(found.member); });
    if (std::exchange(seen_[node], inspection.members) != inspection.members) advanced_ = asked_;
    if (silent_.empty()) context.touch();
}

bool Watchdog::has_expired(Context& context) {
    std::erase_if(silent_, [&](const std::string& node) { return !context.state().nodes.contains(node); });
    if (asked_ >= advanced_ + timeout_) return silent_.empty() || context.due(asked_ + inspection_time);
    if (!context.due(next_question_)) return false;
    for (const auto& [member, process] : context.state().jobs.at(job_).processes) silent_.insert(process.node);
    context.send(silent_, Inspect{job_});
    asked_ = context.now();
    next_question_ = context.after(timeout_ / questions_per_timeout + Duration(1));
    return false;
}

bool Watchdog::is_newly_slow() { return advanced_ >= started_ + timeout_ && !std::exchange(is_slow_, true); }

std::string Watchdog::describe_hindmost(const JobState& job) const {
    if (!silent_.empty()) return "no answer from " + name_some({silent_.begin(), silent_.end()});
    std::vector<Whereabouts> members;
    for (const auto& [node, found] : seen_) members.insert(members.end(), found.begin(), found.end());
    if (members.empty()) return "no rank is left to wait for";
    const Whereabouts& hindmost = *std::ranges::min_element(members, {}, &Whereabouts::progress);
    std::vector<std::string> names;
    for (const Whereabouts& found : members) {
        if (found.progress == hindmost.progress) names.push_back(name_member(job, found.member));
    }
    return fmt::format("{} {} {}", name_some(names), names.size() == 1 ? "is" : "are", hindmost.place);
}

}  // namespace ductile::core
