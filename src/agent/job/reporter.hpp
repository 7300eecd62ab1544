#pragma once

#include <functional>

#include "agent/job/member.hpp"

namespace ductile::agent {

/// Gathers what a job's members do, so that the coordinator gets one report for the node and not one for each rank.
/// That goes out when the last member that is about to do the same has done so, or else after a moment.
class Reporter {
public:
    explicit Reporter(LocalJob& job) : job_(job) {}

    /// For what happens to many members in one go. The caller then flushes.
    MemberReports& pending();
    /// As Node::send.
    void flush(const NodeSet& among = {});

    void unstarted(const Seat& seat, int status, const std::string& cause) {
        pending().exited.push_back({.member = seat.member, .status = status, .start_error = cause});
    }
    void reached(Member& member, Milestone milestone);
    void running(Member& member, const CrossingTimes& times);
    /// Comes before the member is forgotten.
    void exited(const Member& member, const MemberExited& exit);

private:
    bool awaits_any(const std::function<bool(const Member&)>& is_awaited) const;

    LocalJob& job_;
    MemberReports pending_;
    io::Watch overdue_;
};

}  // namespace ductile::agent
