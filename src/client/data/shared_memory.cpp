#include "client/data/shared_memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/error.hpp"

namespace ductile::client::shared_memory {
namespace {

struct Allocation {
    Descriptor file;
    size_t bytes = 0;
    int owners = 1;
};

struct Table {
    std::mutex mutex;
    std::map<const void*, Allocation> allocations;
};

// Never destroyed: the program's global vectors free their memory after this file's statics have gone.
Table& table() {
    static auto* const instance = new Table;
    return *instance;
}

void set_length(const Descriptor& file, size_t bytes) {
    if (::ftruncate(file.get(), narrow<off_t>(bytes)) != 0) throw_errno("cannot size a memory file");
}

void* mapped(void* address, size_t bytes) {
    if (address == MAP_FAILED) throw_errno("cannot map " + std::to_string(bytes) + " bytes of shared memory");
    return address;
}

}  // namespace

Descriptor create_file() {
    Descriptor file(::memfd_create("ductile-data", MFD_CLOEXEC));
    if (!file) throw_errno("cannot create a memory file");
    return file;
}

void* allocate(size_t bytes) {
    Descriptor file = create_file();
    set_length(file, bytes);
    return adopt(std::move(file), bytes);
}

void* adopt(Descriptor file, size_t bytes) {
    void* const data = mapped(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0), bytes);
    ::madvise(data, bytes, MADV_HUGEPAGE);
    const std::scoped_lock lock(table().mutex);
    table().allocations[data] = {std::move(file), bytes};
    return data;
}

size_t size_of(const void* data) {
    const std::scoped_lock lock(table().mutex);
    const auto found = table().allocations.find(data);
    return found == table().allocations.end() ? 0 : found->second.bytes;
}

void* resize(void* data, size_t bytes) {
    const std::scoped_lock lock(table().mutex);
    Allocation& allocation = table().allocations.at(data);
    set_length(allocation.file, bytes);
    void* const moved = mapped(::mremap(data, allocation.bytes, bytes, MREMAP_MAYMOVE), bytes);
    allocation.bytes = bytes;
    auto entry = table().allocations.extract(data);
    entry.key() = moved;
    table().allocations.insert(std::move(entry));
    return moved;
}

void retain(void* data) {
    const std::scoped_lock lock(table().mutex);
    ++table().allocations.at(data).owners;
}

void free(void* data) noexcept {
    const std::scoped_lock lock(table().mutex);
    const auto found = table().allocations.find(data);
    if (found == table().allocations.end()) return std::free(data);  // NOLINT(cppcoreguidelines-no-malloc)
    if (--found->second.owners > 0) return;
    ::munmap(data, found->second.bytes);
    table().allocations.erase(found);
}

Descriptor hand_over(void* data) {
    const std::scoped_lock lock(table().mutex);
    Allocation& allocation = table().allocations.at(data);
    ++allocation.owners;
    return std::move(allocation.file);
}

}  // namespace ductile::client::shared_memory
