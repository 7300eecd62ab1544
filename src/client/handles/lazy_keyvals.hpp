#pragma once

// Many libraries, such as p4est's libsc, make a keyval on first use and never free it:
//
//     static int keyval = MPI_KEYVAL_INVALID;
//     if (keyval == MPI_KEYVAL_INVALID) MPI_Comm_create_keyval(..., &keyval, ...);
//
// No program can reach that variable. So it gets its first value back when the epoch ends, as MPI_Comm_free_keyval
// would have done, and the library makes a new keyval in the next world.

#include <set>

namespace ductile::client {

class HandleRegistry;

class LazyKeyvals {
public:
    /// MPI is about to store a new keyval there.
    void note(int* variable);
    /// After MPI_Finalize. Their keyvals no longer count as alive, but a copy of one is stale.
    void reset(HandleRegistry& registry, int epoch);

private:
    std::set<int*> variables_;
};

}  // namespace ductile::client
