#pragma once

#include <map>
#include <string>

#include "agent/tree/branch.hpp"
#include "io/command.hpp"

namespace ductile::agent {

/// The ssh commands with which an agent starts others. Those do not need them to last, so they end with this agent.
class Logins {
public:
    Logins(io::EventLoop& loop, Branch& branch) : loop_(loop), branch_(branch) {}

    void handle(const StartLogin& start);
    void handle(const EndLogin& end) { running_.erase(end.ticket); }

private:
    io::EventLoop& loop_;
    Branch& branch_;
    std::map<std::string, io::Command> running_;  ///< By ticket.
};

}  // namespace ductile::agent
