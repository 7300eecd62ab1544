#pragma once

#include <memory>
#include <optional>

#include "client/session/agent_link.hpp"
#include "client/session/communicators.hpp"

namespace ductile::client {

/// Takes a rank of `ductile run` from one world to the next. Whatever it throws must end the job.
class CrossingMode {
public:
    virtual ~CrossingMode() = default;

    virtual void enter_first_world() = 0;
    /// A new process proves that MPI starts on its node, and then sleeps until its resize is committed.
    virtual link::Cross rehearse_and_wait() = 0;
    /// Drains, renews and fills. Gives the time that each step took, or nothing when this process has left and its MPI
    /// is down. `agree` is what the agreement has cost so far.
    virtual std::optional<link::Running> cross(const link::Cross& plan, Duration agree) = 0;
    /// The program is about to get control.
    virtual void begin_epoch(const link::Running& times) = 0;
    virtual void finish() = 0;
    /// Ends `epoch` for a job that is suspended. This process has then left.
    virtual void suspend(int epoch) = 0;
};

std::unique_ptr<CrossingMode> make_in_place(AgentLink& agent, Communicators& communicators, int thread_level);
std::unique_ptr<CrossingMode> make_handover(AgentLink& agent, Communicators& communicators, int thread_level);

}  // namespace ductile::client
