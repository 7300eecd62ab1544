#pragma once

// Messages end with their world, and a snapshot holds none. These calls find those that would be lost.
//
// All are collective over the world, and cost one MPI_Allreduce unless something is in flight.

#include <string>

#include "client/communicators.hpp"

namespace ductile::client {

enum class Occasion {
    /// At the agreed call. Open requests may stay, with the messages that have matched them: the program has to finish
    /// them before its epoch ends anyway.
    resize,
    snapshot,
    /// The program has called ductile_next_epoch, after a `resize` that was let through.
    end_of_epoch
};

/// What stands in the way, in the same words on all ranks; empty if nothing does.
std::string messages_in_flight(const Communicators& communicators, Occasion occasion);

}  // namespace ductile::client
