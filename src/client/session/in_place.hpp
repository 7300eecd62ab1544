#pragma once

#include "client/renewal/renewable_mpi.hpp"
#include "client/session/agent_link.hpp"
#include "client/session/communicators.hpp"
#include "client/session/crossing_mode.hpp"

namespace ductile::client {

/// `--mode in-place`: ranks that stay keep their process, and MPI is renewed inside it.
class Crossing final : public CrossingMode {
public:
    Crossing(AgentLink& agent, Communicators& communicators, int thread_level);

    void enter_first_world() override;
    link::Cross rehearse_and_wait() override;
    std::optional<link::Running> cross(const link::Cross& plan, Duration agree) override;
    void begin_epoch(const link::Running& times) override;
    void finish() override;
    void suspend(int epoch) override;

private:
    void start_next_world();
    void end_world(int epoch);

    AgentLink& agent_;
    link::Page& page_;
    Communicators& communicators_;
    RenewableMpi mpi_;
};

}  // namespace ductile::client
