#pragma once

#include <string>
#include <vector>

#include "base/room.hpp"
#include "core/context.hpp"

namespace ductile::core {

/// The coordinator's side of the agreement on one call of ductile_should_resize, for a resize or a snapshot, from the
/// hold up to the commit. model/resize_messages.hpp has the protocol, and Gate is the agents' side.
class Agreement {
public:
    enum class Step {
        hold,
        arrive,  ///< All ranks compute.
        gather,  ///< Some wait for the others.
        vet,
        reached
    };

    Agreement() = default;
    /// The caller sends the hold to `nodes`. The ranks are on `computing`, which are some of those.
    Agreement(Context& context, JobId job, int round, NodeNames nodes, NodeNames computing);

    /// False for a message that is not of this round.
    bool receive(Context& context, const std::string& node, const Packet& packet);

    Step step() const { return step_; }
    Time step_began() const { return step_began_; }
    /// Since when all nodes have been held.
    Time held() const { return held_; }
    uint64_t call() const { return calls_ + 1; }
    /// Why it must be given up; else empty.
    const std::string& obstacle() const { return obstacle_; }
    /// Who has kept the present step from ending within that time.
    std::string describe_delay(const std::string& time) const;

private:
    void enter(Context& context, Step step);

    JobId job_ = 0;
    int round_ = 0;
    NodeNames nodes_;
    NodeNames computing_;
    Step step_ = Step::hold;
    Time step_began_{};
    Time held_{};
    NodeNames awaited_;
    uint64_t calls_ = 0;
    std::vector<Room> rooms_;
    std::string obstacle_;

    DUCTILE_KEEPS(job_, round_, nodes_, computing_, step_, step_began_, held_, awaited_, calls_, rooms_, obstacle_)
};

}  // namespace ductile::core
