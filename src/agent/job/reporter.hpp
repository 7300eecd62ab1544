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
    void flush();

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
    int counted_epoch_ = -1;
    ptrdiff_t yet_to_run_ = 0;
    NodeSet among_;  ///< For the report with which all here run, as all other nodes are about to say.
    io::Watch overdue_;
};

}  // namespace ductile::agent
