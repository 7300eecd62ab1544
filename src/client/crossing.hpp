#pragma once

#include "client/agent_link.hpp"
#include "client/communicators.hpp"
#include "client/renewal/renewable_mpi.hpp"

namespace ductile::client {

/// Takes a rank of `ductile run` from one world to the next. Whatever it throws must end the job.
class Crossing {
public:
    Crossing(AgentLink& agent, Communicators& communicators, int thread_level);

    void enter_first_world();
    /// A newcomer proves that MPI starts on its node, and then sleeps until its resize is committed.
    link::Cross rehearse_and_wait();
    /// Drains, renews and fills, and gives the time that each took. A leaver ends with MPI down.
    link::Running cross(const link::Cross& plan);
    /// The program is about to get control.
    void hand_over(const link::Running& times);
    void finish();

private:
    void start_next_world();
    void end_world(int epoch);

    AgentLink& agent_;
    link::Page& page_;
    Communicators& communicators_;
    RenewableMpi mpi_;
};

}  // namespace ductile::client
