#include "client/data/buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "client/data/shared_memory.hpp"

namespace ductile::client {
namespace {

/// Below this, advice on pages is not worth a system call.
constexpr size_t large_bytes = size_t{4} << 20;

size_t page_bytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

size_t past_page_start(const std::byte* address) { return reinterpret_cast<uintptr_t>(address) % page_bytes(); }

}  // namespace

void throw_no_memory(int64_t bytes) { throw Error("no memory for " + format_bytes(bytes)); }

// Faulting in small pages takes longer than filling them. The advice is rounded outwards to cover all of malloc's
// mapping: one that it had split in two could no longer be moved by realloc, which would copy instead.
void prefer_huge_pages(std::byte* data, size_t bytes) {
    if (bytes >= large_bytes) ::madvise(data - past_page_start(data), bytes + past_page_start(data), MADV_HUGEPAGE);
}

void give_back_pages(std::byte* data, size_t bytes) {
    if (bytes < large_bytes) return;
    const size_t skipped = page_bytes() - past_page_start(data);
    ::madvise(data + skipped, (bytes - skipped) / page_bytes() * page_bytes(), MADV_DONTNEED);
}

bool is_shared(const void* data) { return shared_memory::size_of(data) > 0; }

void* resize_shared(void* data, int64_t bytes) {
    return data == nullptr ? shared_memory::allocate(bytes) : shared_memory::resize(data, bytes);
}

}  // namespace ductile::client
