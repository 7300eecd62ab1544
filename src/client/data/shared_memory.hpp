#pragma once

// The memory behind ductile_alloc. Each allocation maps a memory file of its own, which another process on the node
// can map in turn. Any thread may call these; failures throw.

#include <cstddef>

#include "base/descriptor.hpp"

namespace ductile::client::shared_memory {

Descriptor create_file();

/// Zeroed. `bytes` is not 0.
void* allocate(size_t bytes);
/// Makes an allocation of the first `bytes` of a file that `hand_over` gave.
void* adopt(Descriptor file, size_t bytes);
/// The size of the allocation at that address, or 0 where there is none.
size_t size_of(const void* data);
/// Keeps the front, without copying it.
void* resize(void* data, size_t bytes);

/// The allocation outlives one more call of `free`.
void retain(void* data);
/// Also takes memory from malloc, and null.
void free(void* data) noexcept;

/// The allocation's file. Its mapping then stays until the process ends, as unmapping a GiB takes tens of milliseconds.
Descriptor hand_over(void* data);

}  // namespace ductile::client::shared_memory
