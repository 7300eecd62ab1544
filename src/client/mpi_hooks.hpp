#pragma once

// The one place where MPI is started and ended, by Ductile itself or through the hooks of a language binding.

#include <ductile/bindings.h>

namespace ductile::client {

/// Null removes them.
void set_mpi_hooks(const ductile_mpi_hooks* hooks);

/// Under `ductile run`, the program's MPI calls are watched from here on.
void init_mpi(int thread_level);
void finalize_mpi();

}  // namespace ductile::client
