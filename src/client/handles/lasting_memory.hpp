#pragma once

// MPI may take back what MPI_Alloc_mem gave, or forget it, when its world ends. Where a process lives through several
// worlds, such memory therefore comes from the heap, unless the program asks for a special kind with an info object.

#include <string_view>

namespace ductile::client {

/// The stand-in for "Alloc_mem" or "Free_mem"; null for any other name.
void* lasting_memory_function(std::string_view name);

}  // namespace ductile::client
