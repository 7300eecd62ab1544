#pragma once

#include <vector>

#include "client/handles/handle.hpp"

namespace ductile::client {

/// While one of these exists, MPI's calls of `free` spare every block that holds one of the given handles' objects.
/// The objects are still taken apart as usual, but no later one can get their addresses.
class ReservedAddresses {
public:
    explicit ReservedAddresses(const std::vector<Handle>& handles);
    ReservedAddresses(const ReservedAddresses&) = delete;
    ReservedAddresses& operator=(const ReservedAddresses&) = delete;
    ~ReservedAddresses();
};

}  // namespace ductile::client
