#include "core/inquiry.hpp"

#include <fmt/core.h>

#include "core/naming.hpp"

namespace ductile::core {
namespace {

constexpr Duration inquiry_time = std::chrono::seconds(3);

}  // namespace

Inquiry::Inquiry(Context& context, JobId job, std::set<MemberId> suspects, std::string complaint)
    : context_(context),
      job_(job),
      suspects_(std::move(suspects)),
      complaint_(std::move(complaint)),
      deadline_(context.after(inquiry_time)) {
    for (const auto& [member, process] : context.state().jobs.at(job).processes) {
        if (suspects_.contains(member)) silent_.insert(process.node);
    }
    context.send(silent_, Inspect{job});
}

void Inquiry::receive(const std::string& node, const Inspection& inspection) {
    silent_.erase(node);
    for (const Whereabouts& found : inspection.members) {
        if (!suspects_.contains(found.member)) continue;
        if (!hindmost_.empty() && found.progress < hindmost_.front().progress) hindmost_.clear();
        if (hindmost_.empty() || found.progress == hindmost_.front().progress) hindmost_.push_back(found);
    }
    context_.touch();
}

std::optional<std::string> Inquiry::verdict() const {
    if (!silent_.empty()) {
        if (!context_.due(deadline_)) return std::nullopt;
        return fmt::format("{}: no answer from {}", complaint_, name_some({silent_.begin(), silent_.end()}));
    }
    if (hindmost_.empty()) return complaint_;
    std::vector<std::string> names;
    names.reserve(hindmost_.size());
    for (const Whereabouts& late : hindmost_) names.push_back(name_member(context_.state().jobs.at(job_), late.member));
    return fmt::format("{}: {} {} {}", complaint_, name_some(names), names.size() == 1 ? "is" : "are",
                       hindmost_.front().place);
}

}  // namespace ductile::core
