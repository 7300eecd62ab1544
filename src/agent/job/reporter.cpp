#include "agent/job/reporter.hpp"

#include <algorithm>

#include "agent/job/local_job.hpp"

namespace ductile::agent {
namespace {

/// Members that are later than this go into the next report.
constexpr Duration gathering_time = std::chrono::milliseconds(50);

}  // namespace

MemberReports& Reporter::pending() {
    if (!overdue_) overdue_ = job_.node.loop.after(gathering_time, [this] { flush(); });
    return pending_;
}

void Reporter::flush() {
    if (!overdue_) return;
    overdue_.cancel();
    pending_.job = job_.id;
    pending_.epoch = job_.epoch;
    job_.node.send(std::exchange(pending_, {}), std::exchange(among_, {}));
}

void Reporter::reached(Member& member, Milestone milestone) {
    member.milestone = milestone;
    pending().reached.push_back({member.seat.member, milestone});
    // Nothing waits for the news of a leaver, but ranks that run may have waited to see whether it would.
    if (milestone == Milestone::left && pending_.running.empty()) return;
    const bool awaits_others = awaits_any([&](const Member& other) {
        if (milestone == Milestone::left) return other.is_crossing_to(job_.epoch);
        return other.is_newcomer == member.is_newcomer && !other.has_left && other.milestone < milestone;
    });
    if (!awaits_others) flush();
}

void Reporter::running(Member& member, const CrossingTimes& times) {
    const bool has_stayed = std::exchange(member.running_epoch, job_.epoch) >= 0;
    pending().running.insert(member.seat.member);
    (has_stayed ? pending_.slowest_stayer : pending_.slowest_newcomer).keep_slower(times);
    if (std::exchange(counted_epoch_, job_.epoch) != job_.epoch)
        yet_to_run_ = std::ranges::count(*job_.seats, job_.node.id, &Seat::node_id);
    if (--yet_to_run_ == 0) among_ = job_.nodes;
    if (!awaits_any([this](const Member& other) { return other.is_crossing_to(job_.epoch); })) flush();
}

void Reporter::exited(const Member& member, const MemberExited& exit) {
    pending().exited.push_back(exit);
    // The others would not follow it, but wait for it.
    if (exit.status != 0 && exit.status != job_.spec.stop.status && !job_.is_closing) {
        among_ = {};
        return flush();
    }
    const auto standing = [](const Member& one) {
        return std::tuple(one.has_left, one.is_newcomer, one.role == Role::trial);
    };
    if (!awaits_any([&](const Member& other) { return &other != &member && standing(other) == standing(member); }))
        flush();
}

// Members mostly report in the order of their ids, so a search from the end is short.
bool Reporter::awaits_any(const std::function<bool(const Member&)>& is_awaited) const {
    const auto& members = job_.members;
    return std::any_of(members.rbegin(), members.rend(), [&](const auto& entry) { return is_awaited(entry.second); });
}

}  // namespace ductile::agent
