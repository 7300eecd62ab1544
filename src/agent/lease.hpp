#pragma once

// Fencing. The coordinator takes a node for lost, and may start its jobs elsewhere, after the silence timeout. So an
// agent lives only as long as it can prove that this cannot have happened. Each of these is such a proof:
//
// - The coordinator's host has acknowledged a beat. A coordinator that is stopped or busy reads it before it judges.
// - The coordinator has closed the connection, and its host refuses a new one. Its successor waits out the lease.
// - It is on this host, where nothing can come between the two.
//
// A thread sends the beats on a connection of their own, so that neither work nor output holds them up.

#include <functional>
#include <memory>
#include <string>

#include "base/duration.hpp"
#include "io/contact.hpp"

namespace ductile::agent {

class Lease {
public:
    struct Terms {
        io::Contact contact;
        std::string token;  ///< Of the agent's session.
        Duration silence_timeout{};
        /// Both are called once at most, from the lease's thread.
        std::function<void()> on_begun;
        std::function<void(const std::string& cause)> on_lapsed;
    };

    /// It is renewed until the process ends. Throws Error.
    explicit Lease(Terms terms);

    /// While it is strict, the kernel kills this process, and so its ranks, when the lease runs out: also one that is
    /// stopped. Otherwise the time for which the process was stopped is not held against it, so that a scheduler may
    /// suspend a whole pool.
    void set_strict(bool is_strict);

private:
    class State;
    std::shared_ptr<State> state_;
};

}  // namespace ductile::agent
