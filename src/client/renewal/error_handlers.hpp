#pragma once

#include <mpi.h>

#include <array>

namespace ductile::client {

/// Carries the predefined error handlers of MPI_COMM_WORLD, MPI_COMM_SELF and MPI_FILE_NULL into the next world. A
/// handler of the program's own ends with the epoch, like any other handle.
class ErrorHandlerKeeper {
public:
    void before_finalize();
    void after_init() const;
    /// Collective. A newcomer takes each handler that all the ranks of its group which stayed have.
    void pass_to_newcomers(MPI_Comm world, int group, int group_count, bool is_newcomer);

private:
    /// For each of the three, one bit: that of its place among the predefined handlers, or the next for any other.
    /// None before the first world has ended.
    std::array<unsigned, 3> choices_{};
};

}  // namespace ductile::client
