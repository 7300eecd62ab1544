#pragma once

// What all kinds of buffers do with their memory.

#include <cstddef>
#include <cstdint>

namespace ductile::client {

[[noreturn]] void throw_no_memory(int64_t bytes);

/// Both leave small buffers alone.
void prefer_huge_pages(std::byte* data, size_t bytes);
void give_back_pages(std::byte* data, size_t bytes);

/// Whether it is from ductile_alloc.
bool is_shared(const void* data);
/// As realloc, for such memory.
void* resize_shared(void* data, int64_t bytes);

}  // namespace ductile::client
