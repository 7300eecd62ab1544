// MPI may take back what MPI_Alloc_mem gave, or forget it, when its world ends. Where a process lives through several
// worlds, such memory therefore comes from the heap, unless the program asks for a special kind with an info object.

#include "client/handles/interceptors.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "client/api/api_guard.hpp"

namespace ductile::client {
namespace {

struct LastingBlocks {
    std::mutex mutex;
    std::set<void*> addresses;
};

LastingBlocks& lasting_blocks() {
    // Never destroyed, since exit handlers may still call MPI.
    static auto* const blocks = new LastingBlocks;
    return *blocks;
}

int allocate_lasting(MPI_Aint bytes, MPI_Info info, void* result) {
    constexpr size_t cache_line = 64;
    void* block = nullptr;
    if (info != MPI_INFO_NULL || bytes < 0 || result == nullptr ||
        ::posix_memalign(&block, cache_line, std::max<size_t>(static_cast<size_t>(bytes), 1)) != 0) {
        return PMPI_Alloc_mem(bytes, info, result);
    }
    const std::scoped_lock lock(lasting_blocks().mutex);
    or_end_job([block] { lasting_blocks().addresses.insert(block); });
    std::memcpy(result, static_cast<void*>(&block), sizeof block);
    return MPI_SUCCESS;
}

int free_lasting(void* block) {
    std::unique_lock lock(lasting_blocks().mutex);
    const bool is_ours = lasting_blocks().addresses.erase(block) != 0;
    lock.unlock();
    if (!is_ours) return PMPI_Free_mem(block);
    std::free(block);  // NOLINT(cppcoreguidelines-no-malloc)
    return MPI_SUCCESS;
}

}  // namespace

void* lasting_memory_function(std::string_view name) {
    if (name == "Alloc_mem") return reinterpret_cast<void*>(&allocate_lasting);
    return name == "Free_mem" ? reinterpret_cast<void*>(&free_lasting) : nullptr;
}

}  // namespace ductile::client
