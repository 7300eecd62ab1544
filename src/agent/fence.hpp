#pragma once

// Has the kernel kill this process once a time has passed and a connection has broken, in either order. No process
// needs to run for that, so it works on one that is stopped or frozen.
//
// Two small processes, the fuses, hold the writing end of a pipe. A timer kills one, and anything that arrives on the
// connection, its end included, kills the other. With the second the pipe closes, which sends SIGKILL to its reader.

#include <optional>

#include "base/descriptor.hpp"
#include "base/duration.hpp"
#include "io/descriptors.hpp"

namespace ductile::agent {

/// The fence's clock, which also runs while the host sleeps.
Time time_since_boot();

class Fence {
public:
    /// It is in force when this returns, and has taken `socket` over from an earlier Fence. Throws Error.
    Fence(int socket, Time expiry);
    /// Lifts it.
    ~Fence();
    Fence(const Fence&) = delete;
    Fence& operator=(const Fence&) = delete;

    /// Does nothing once the time has passed.
    void extend(Time expiry) const;
    /// For a connection that this process has closed itself.
    void note_break() const { breaker_.blow(); }
    bool is_whole() const { return !timer_.is_blown() && !breaker_.is_blown(); }

private:
    /// It exits when this is destroyed.
    struct Fuse {
        Fuse(int held, std::optional<Time> expiry);
        bool is_blown() const;
        void blow() const;

        Descriptor control;
        int pid = 0;
    };

    io::Pipe pipe_ = io::make_pipe();
    Fuse timer_;
    Fuse breaker_;
};

}  // namespace ductile::agent
