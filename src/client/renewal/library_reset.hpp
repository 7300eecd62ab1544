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

}  // namespace ductile::client
