#pragma once

#include <string>

#include "core/state/context.hpp"
#include "link/round.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::core {

/// The coordinator's side of the agreement on one call of ductile_should_resize, for a resize or a snapshot, from the
/// hold up to the commit. protocol/resize_messages.hpp has the protocol, and link::Gate is the agents' side.
struct Agreement {
    enum class Step {
        hold,
        arrive,  ///< All ranks compute.
        gather,  ///< Some wait for the others.
        vet,
        reached
    };

    JobId job = 0;
    link::Round round;
    NodeSet nodes;
    NodeSet computing;  ///< Those of them that have ranks now.
    NodeSet awaited;
    Time step_began{};
    Step step = Step::hold;
    Time held_since{};
    uint64_t calls = 0;
    Rooms rooms;
    std::string obstacle;  ///< Why it must be given up; else empty.

    /// The caller sends the hold to `nodes`.
    static Agreement begin(Context& context, JobId job, link::Round round, const NodeSet& nodes);
    /// False for a message that is not of this round.
    bool receive(Context& context, const NodeSet& from, const Packet& packet);
    uint64_t call() const { return calls + 1; }
    /// Who has kept the present step from ending within that time.
    std::string describe_delay(const Context& context, const std::string& time) const;
};

}  // namespace ductile::core
