#pragma once

#include <functional>

#include "daemon/switchboard.hpp"
#include "io/event_loop.hpp"

namespace ductile::daemon {

/// Says when the Tree is to move agents, and has its orders sent.
class Arranger {
public:
    /// No agent is moved while others are `being_started`, since they come in any order.
    Arranger(io::EventLoop& loop, Tree& tree, Switchboard& switchboard, std::function<bool()> being_started)
        : loop_(loop), tree_(tree), switchboard_(switchboard), being_started_(std::move(being_started)) {}

    /// After each change of the tree.
    void review();

private:
    io::EventLoop& loop_;
    Tree& tree_;
    Switchboard& switchboard_;
    std::function<bool()> being_started_;
    io::Watch timer_;
};

}  // namespace ductile::daemon
