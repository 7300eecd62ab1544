#pragma once

#include <functional>

#include "client/session/agent_link.hpp"
#include "client/session/communicators.hpp"
#include "client/session/crossing_mode.hpp"

namespace ductile::client {

/// `--mode handover`: a process lives in one world only, so this needs nothing beyond the MPI standard. The next world
/// is up before this one stops, and each rank's data passes to its successor as shared memory.
///
/// Where some members come and others go, the data takes a detour through a world of couriers that holds them all.
/// A courier is a successor that hands on what it took over, and never sees an epoch.
class Handover final : public CrossingMode {
public:
    Handover(AgentLink& agent, Communicators& communicators, int thread_level)
        : agent_(agent), page_(agent.page()), communicators_(communicators), thread_level_(thread_level) {}

    void enter_first_world() override;
    link::Cross rehearse_and_wait() override;
    std::optional<link::Running> cross(const link::Cross& plan, Duration agree) override;
    void begin_epoch(const link::Running& times) override;
    void finish() override;
    void suspend(int epoch) override;

private:
    link::Running take_over();
    void run(link::Stage stage, Duration& cost, const std::function<void()>& work);
    void carry(const link::Cross& plan);
    void leave(const link::Roster& next_world, const link::Running& times);
    void finalize();

    AgentLink& agent_;
    link::Page& page_;
    Communicators& communicators_;
    int thread_level_;
    bool has_computed_ = false;
};

}  // namespace ductile::client
