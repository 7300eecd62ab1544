#include "core/job/job.hpp"

#include "protocol/command_messages.hpp"

namespace ductile::core {

const Lineage* lineage_of(const Job& job) {
    if (const auto* spawned = std::get_if<SpawnOrigin>(&job.origin)) return &spawned->lineage;
    const auto* reservation = std::get_if<Reservation>(&job.origin);
    return reservation != nullptr ? &reservation->lineage : nullptr;
}

const ResizeAttempt* attempt_of(const Job& job) {
    const auto* resizing = std::get_if<Resizing>(&job.phase);
    return resizing != nullptr ? &resizing->attempt : nullptr;
}

bool is_relaunching(const Job& job) {
    const auto* waiting = std::get_if<Waiting>(&job.phase);
    return waiting != nullptr && waiting->outage;
}

bool is_undisturbed(const Job& job) {
    return is_in<Running>(job) && !job.launch.wind_down && lineage_of(job) == nullptr && !job.relations.tie;
}

std::optional<Failure> failure_of(const Job& job) {
    const auto* closing = std::get_if<Closing>(&job.phase);
    if (closing == nullptr || (closing->status == 0 && closing->cause.empty())) return std::nullopt;
    return Failure{closing->status, closing->cause};
}

void notify(Context& context, const Job& job, const std::string& text) { context.send(job.client, Notice{text}); }

void tell(Context& context, const Job& job, int group, News news) {
    const auto seats = seats_of_group(context.job(job.id).seats, group);
    if (seats.empty()) return;
    news.job = job.id;
    news.member = seats.front().member;
    context.send(NodeNames{seats.front().node}, news);
}

void tell_listeners(Context& context, const Job& job, const News& news) {
    for (const int group : job.launch.listeners) tell(context, job, group, news);
}

void tell_of_refusal(Context& context, const Job& job, const std::string& message, bool tells_user) {
    if (tells_user) notify(context, job, message);
    tell_listeners(context, job, {.kind = NewsKind::refused, .text = message});
}

}  // namespace ductile::core
