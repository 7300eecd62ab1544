#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/job/member.hpp"
#include "agent/job/pool_requests.hpp"

namespace ductile::agent {

struct JobState;

/// Makes a job's MPI worlds on this node, and hears what happens in them.
class JobWorlds final : private World::Observer {
public:
    JobWorlds(JobState& job, int universe);

    /// For the first world, before any rank has said which protocol its MPI speaks. Throws Error.
    void presume_protocol();
    /// Throws Error if the job's other ranks speak another.
    void require_protocol(pmi::Protocol protocol);

    /// `leaving` is how many of this node's processes will be gone by the time that the world runs.
    std::shared_ptr<World> make(const std::string& label, Seats seats, int leaving);
    World::Admission admit(Member& member, const std::shared_ptr<World>& world) const;

private:
    void mpi_state_changed(MemberId id, MpiState state) override;
    void member_failed(MemberId id, int status, const std::string& cause) override;
    pmi::Outside& outside() override { return pool_requests_; }

    JobState& job_;
    std::string prefix_;
    int universe_;
    PoolRequests pool_requests_;
    std::optional<pmi::Protocol> protocol_;
};

}  // namespace ductile::agent
