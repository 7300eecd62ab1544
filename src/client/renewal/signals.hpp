#pragma once

#include <array>
#include <csignal>

namespace ductile::client {

/// Keeps MPI's signal handlers to their world, and the program's own in force.
///
/// MPICH installs a SIGUSR1 handler that calls the previous one. In a second world the previous one would be itself.
class SignalKeeper {
public:
    void before_init();
    void after_init();
    void before_finalize();
    void after_finalize() const;

private:
    using Actions = std::array<struct sigaction, NSIG>;

    Actions programs_{};
    Actions before_init_{};
    Actions after_init_{};
};

}  // namespace ductile::client
