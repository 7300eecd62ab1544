#pragma once

#include "agent/job/modes/resize_mode.hpp"

namespace ductile::agent {

/// Answers the libductile in a job's ranks.
class RankRequests {
public:
    RankRequests(JobState& job, Launcher& launcher, ResizeMode& mode) : job_(job), launcher_(launcher), mode_(mode) {}

    /// Throws Error.
    void receive(Member& member, const Packet& packet);
    /// libductile has said why the job fails, so the ranks have no last words.
    bool has_named_cause() const { return has_named_cause_; }

private:
    void hear(Member& member, const link::Hello& hello);
    void hear(Member& member, const link::Ready& ready);
    void hear(Member& member, const link::Arrive& arrive);
    void hear(Member& member, const link::Vetted& vetted);
    void hear(Member& member, const link::Running& running);
    void hear(Member& member, const link::Left& left);
    void hear(Member& member, const link::RequestSize& request);
    void hear(Member& member, const link::RequestTuning& request);
    void count_steps(const Member& member);

    JobState& job_;
    Launcher& launcher_;
    ResizeMode& mode_;
    bool has_named_cause_ = false;
    io::Watch step_counting_;
};

}  // namespace ductile::agent
