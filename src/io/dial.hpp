#pragma once

#include <memory>

#include "io/connection.hpp"
#include "io/contact.hpp"

namespace ductile::io {

/// Connects to a pool: over its Unix socket if the contact has one, else over TLS to whichever of its addresses answers
/// first. Runs the loop until the coordinator has greeted, so it is not for use within a callback.
/// Throws Error, with the cause for each address.
std::unique_ptr<Connection> dial(EventLoop& loop, const Contact& contact, Duration timeout = std::chrono::seconds(15));

}  // namespace ductile::io
