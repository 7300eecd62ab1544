#pragma once

#include <optional>
#include <set>

#include "model_program.hpp"

namespace ductile::sim {

/// One node's part of a job that takes no part in its resizes: plain processes, or a program in restart mode.
class PassiveJob {
public:
    /// `ranks` and `plan` are the agent's, for this job.
    PassiveJob(ModelAgent& agent, ModelProgram& program, std::map<MemberId, Rank*>& ranks, const PlannedResize& plan,
               const OpenJob& opening)
        : agent_(agent),
          program_(program),
          ranks_(ranks),
          plan_(plan),
          job_(opening.job),
          spec_(opening.spec),
          epoch_(opening.epoch) {}

    /// False for what the agent treats as for any job.
    bool receive(const Packet& packet);

private:
    void handle(const StartMembers& order);
    void handle(const Hold& order);
    void handle(const Limit& order);
    void handle(const Vet& order);
    void handle(const Commit& order);
    void handle(const Release& order);
    void start(const Seat& seat);
    void run(const Seats& seats);
    void end_idle(MemberId member);
    bool restarts() const { return spec_.activation == Activation::mpi; }

    ModelAgent& agent_;
    ModelProgram& program_;
    std::map<MemberId, Rank*>& ranks_;
    const PlannedResize& plan_;
    JobId job_;
    JobSpec spec_;
    int epoch_;
    std::set<MemberId> idle_;  ///< Members without a process.
    std::optional<PlannedResize> hold_;
};

}  // namespace ductile::sim
