#pragma once

// Stand-ins for every MPI function that takes or gives a handle. Each has the type of its function, and hands the call
// to WatchedCall.

#include <span>
#include <string_view>

namespace ductile::client {

struct Interceptor {
    std::string_view name;  ///< Without "MPI_".
    std::string_view parameters;
    void* address;
};

std::span<const Interceptor> interceptors();

/// The stand-in for "Alloc_mem" or "Free_mem"; null for any other name.
void* lasting_memory_function(std::string_view name);
/// A stand-in for dlsym that lets the call redirection catch up first.
void* watched_dlsym();

}  // namespace ductile::client
