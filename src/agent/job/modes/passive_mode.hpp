#pragma once

#include <optional>
#include <set>

#include "agent/job/modes/resize_mode.hpp"

namespace ductile::agent {

/// For programs that take no part in a resize. The agent gives the coordinator the answers that ranks would: a new
/// member is ready at once, and gets its process only after the commit.
class PassiveMode : public ResizeMode {
public:
    using ResizeMode::ResizeMode;

    void limit(const Limit& limit) override {
        job_.send(Arrived{job_.id, limit.round, link::Arrival::node}, job_.nodes);
    }
    void vet(const Vet& vet) override { job_.send(Vetted{job_.id, vet.round}, job_.nodes); }
    void member_started(const Member& member) override {
        if (member.role != Role::trial) job_.reporter.pending().running.insert(member.seat.member);
    }
    void end_idle(MemberId member) override;

protected:
    /// Takes new members on without a process, unless that could not be started later.
    void enrol(const StartMembers& start, bool has_process(const Seat&));
    bool is_held(int round) const { return held_ && held_->round == round && !job_.is_closing; }

    /// Members without a process: new ones until the commit, and those that only hold slots for another's process.
    std::set<MemberId> idle_;
    std::optional<PlannedResize> held_;
};

}  // namespace ductile::agent
