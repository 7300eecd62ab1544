#pragma once

// Fencing. The coordinator may start a job elsewhere once it takes a node for lost, so the node's ranks must be dead by
// then. A time limit alone cannot see to that and also let a scheduler freeze the whole pool. So a loss needs two
// things:
//
// 1. The agent has been silent for the silence timeout, counted while the coordinator runs.
// 2. The coordinator has closed the agent's connection for heartbeats, and the agent has since died, or its kernel has
//    had the time to find the connection broken. TCP's keep-alive does that without any help from the network.
//
// The agent's Fence mirrors both: the kernel kills it, and so its ranks, once its lease has run out and that connection
// has broken. In a frozen pool the lease runs out, but the kernels keep the connection alive. When the coordinator dies
// the connection breaks, but the agent renews its lease. To stop the ranks instead would not do: whoever thaws the node
// sends them SIGCONT, perhaps before the agent.
//
// Each of these proves that 1. is still far off, and so renews the lease:
//
// - The coordinator's host has acknowledged a beat. A coordinator that is stopped or busy reads it before it judges.
// - The coordinator has closed the connection, and its host refuses a new one. Its successor waits out the lease.
// - It is on this host, where nothing can come between the two.
//
// A thread sends the beats, so that neither work nor output holds them up. An agent that runs and gets no such proof
// gives up by itself, a little before its fence would kill it, so that it can say why.

#include <functional>
#include <memory>
#include <string>

#include "base/duration.hpp"
#include "io/contact.hpp"

namespace ductile::agent {

struct LeaseTerms {
    io::Contact contact;
    std::string token;  ///< Of the agent's session.
    Duration silence_timeout{};
    /// Both are called once at most, from the lease's thread.
    std::function<void()> on_begun;
    std::function<void(const std::string& cause)> on_lapsed;
};

/// Renews a lease until the process ends. The result lifts the fence for good, once the node has no ranks. Throws
/// Error.
std::function<void()> keep_lease(LeaseTerms terms);

}  // namespace ductile::agent
