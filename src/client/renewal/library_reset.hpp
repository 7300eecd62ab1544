#pragma once

#include <vector>

#include "base/loaded_objects.hpp"

namespace ductile::client {

/// The static variables of the MPI library as they were before its first MPI_Init.
///
/// MPI can be initialised only once because it remembers, in those variables, that it has been. Writing the old bytes
/// back after MPI_Finalize gives a library that has just been loaded. The libraries below it (UCX, libfabric, hwloc,
/// libevent) can be started again as they are, and are left alone.
class LibraryImage {
public:
    /// Takes the copy. MPI has never been initialised.
    LibraryImage();
    /// MPI has been finalised, and no thread is in it.
    void restore() const;

private:
    struct Piece {
        Bytes place;
        std::vector<std::byte> content;  ///< Empty for all zeros.
    };

    void save(Bytes range);

    std::vector<Piece> pieces_;
};

// MPI registers things with the C library once in a process's life, and never takes them back. After a reset it would
// do so again in every world: Open MPI would use up the 1,024 thread keys in 340 epochs, and MPICH's exit handler would
// say goodbye to its launcher once for each world, on a socket that is long gone.

/// Call before each MPI_Init. From here on MPI's exit handlers, thread keys and descriptors belong to its world.
void capture_registrations();
/// Call after MPI_Finalize. Runs those handlers and deletes those keys, as the end of the process would.
void settle_registrations();

}  // namespace ductile::client
