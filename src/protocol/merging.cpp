#include "protocol/merging.hpp"

#include <algorithm>

#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile {
namespace {

Packet without_findings(const Packet& answer) {
    if (const auto held = answer.as<Held>()) return Held{held->job, held->round};
    if (const auto vetted = answer.as<Vetted>()) return Vetted{vetted->job, vetted->round};
    if (const auto reports = answer.as<MemberReports>()) return MemberReports{reports->job, reports->epoch};
    if (const auto part = answer.as<FenceData>()) return FenceData{part->job, part->tag};
    return answer;
}

Held merge(Held one, const Held& other) {
    one.calls = std::max(one.calls, other.calls);
    one.rooms.insert(other.rooms.begin(), other.rooms.end());
    return one;
}

MemberReports merge(MemberReports one, const MemberReports& other) {
    one.running |= other.running;
    one.slowest_stayer.keep_slower(other.slowest_stayer);
    one.slowest_newcomer.keep_slower(other.slowest_newcomer);
    return one;
}

}  // namespace

std::string topic_of(const Packet& answer) { return to_frame(without_findings(answer)); }

bool is_mergeable(const Packet& answer) {
    // The logic names the node of an error.
    if (const auto held = answer.as<Held>()) return held->error.empty();
    if (const auto vetted = answer.as<Vetted>()) return vetted->obstacle.empty();
    // A restarted coordinator gets each payload again from its sender alone.
    if (const auto part = answer.as<FenceData>()) return part->data.empty();
    const auto reports = answer.as<MemberReports>();
    if (!reports) return answer.is<Arrived>();
    return reports->started.empty() && reports->reached.empty() && reports->exited.empty() && reports->rebound.empty();
}

Packet merge_answers(const Packet& one, const Packet& other) {
    if (const auto held = one.as<Held>()) return merge(*held, other.as<Held>().value());
    if (const auto reports = one.as<MemberReports>()) return merge(*reports, other.as<MemberReports>().value());
    return one;
}

}  // namespace ductile
