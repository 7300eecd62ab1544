#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "io/connection.hpp"
#include "io/contact.hpp"

namespace ductile::io {

class Unreachable : public Error {
public:
    Unreachable(const std::string& text, bool refused) : Error(text), is_refused(refused) {}
    bool is_refused;  ///< Every address answered that nothing listens there.
};

/// Connects to a pool: over its Unix socket if the contact has one, else over TLS to whichever of its addresses answers
/// first. Runs the loop until the coordinator has greeted, so it is not for use within a callback.
/// Throws Unreachable, which names `whom` and has the cause for each address.
std::unique_ptr<Connection> dial(EventLoop& loop, const Contact& contact, Duration timeout = std::chrono::seconds(15),
                                 const std::string& whom = "the pool");

}  // namespace ductile::io
