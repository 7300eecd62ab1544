#pragma once

// Messages end with their world, and a snapshot holds none. These calls find those that would be lost.
//
// All are collective over the world, and cost one MPI_Allreduce unless something is in flight.

#include <string>

#include "client/session/communicators.hpp"

namespace ductile::client {

enum class Occasion {
    /// At the agreed call. Open requests may stay, with the messages that have matched them: the program has to finish
    /// them before its epoch ends anyway.
    resize,
    snapshot,
    /// The program has called ductile_next_epoch, after a `resize` that was let through.
    end_of_epoch
};

/// The same on all ranks.
struct InFlight {
    std::string cause;  ///< What stands in the way; empty if nothing does.
    /// It is only messages that the program could still receive in this world: after `end_of_epoch`, on communicators
    /// that it would not make anew.
    bool can_be_received = false;
};

InFlight messages_in_flight(const Communicators& communicators, Occasion occasion);

}  // namespace ductile::client
