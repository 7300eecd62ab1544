#pragma once

// C programs may track a struct that they have not initialised, so its pointer proves nothing by itself.

#include <cstdint>

namespace ductile::client::heap {

/// The usable size of the block that glibc's malloc has given out at that address, or 0 where there seems to be none.
/// Unlike malloc_usable_size it takes any value. A block that has been freed may still pass.
int64_t live_bytes(const void* address);

/// Whether a request for `bytes` gives a block of that usable size.
bool fits(int64_t usable, int64_t bytes);

/// What this process holds in private memory: from malloc, touched or not, and what it has touched of the rest, such as
/// Python's arenas.
int64_t bytes_in_use();

/// All requests up to this give the same block, which then says little about what it is for.
constexpr int64_t smallest_block = 24;

}  // namespace ductile::client::heap
