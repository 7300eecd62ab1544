#include "client/data/heap.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace ductile::client::heap {
namespace {

/// The two words in front of a block.
struct Header {
    static constexpr uint64_t previous_is_used = 1;
    static constexpr uint64_t is_mapped = 2;
    static constexpr uint64_t flags = 7;

    uint64_t offset_in_mapping = 0;
    uint64_t size_and_flags = 0;
};

uint64_t page_size() { return static_cast<uint64_t>(::sysconf(_SC_PAGESIZE)); }

/// The kernel answers a bad address with an error, where a load would crash. It is called directly, as sanitizers
/// check the buffer of `write`.
std::optional<Header> header_at(uintptr_t address) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw_errno("cannot create a pipe");
    const Descriptor reader(ends[0]);
    const Descriptor writer(ends[1]);
    Header header;
    if (::syscall(SYS_write, writer.get(), address, sizeof header) != sizeof header) return std::nullopt;
    if (::read(reader.get(), &header, sizeof header) != sizeof header) return std::nullopt;
    return header;
}

/// A small block that is free keeps its header, and waits among the first few that malloc would give out.
bool is_cached(const void* address, uint64_t usable) {
    constexpr uint64_t largest_cached = 1032;
    if (usable > largest_cached) return false;
    // NOLINTBEGIN(cppcoreguidelines-no-malloc): it is malloc that is asked
    std::array<void* volatile, 32> next{};
    for (void* volatile& block : next) block = std::malloc(usable);
    const bool is_next = std::ranges::any_of(next, [address](const void* block) { return block == address; });
    for (void* const block : next) std::free(block);
    // NOLINTEND(cppcoreguidelines-no-malloc)
    return is_next;
}

}  // namespace

int64_t live_bytes(const void* address) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(address) - sizeof(Header);
    if (address == nullptr || start % sizeof(Header) != 0) return 0;
    const Header header = header_at(start).value_or(Header{});
    const uint64_t size = header.size_and_flags & ~Header::flags;
    if (size <= smallest_block || size > uint64_t{1} << 60 || size % sizeof(Header) != 0) return 0;
    if ((header.size_and_flags & Header::is_mapped) != 0) {
        const bool is_whole_pages =
            (start - header.offset_in_mapping) % page_size() == 0 && (start + size) % page_size() == 0;
        return is_whole_pages && header_at(start + size - sizeof(Header)) ? static_cast<int64_t>(size - sizeof(Header))
                                                                          : 0;
    }
    const uint64_t usable = size - sizeof(uint64_t);
    const bool is_used = (header_at(start + size).value_or(Header{}).size_and_flags & Header::previous_is_used) != 0;
    return is_used && !is_cached(address, usable) ? static_cast<int64_t>(usable) : 0;
}

int64_t bytes_in_use() {
    int64_t size = 0;
    int64_t resident = 0;
    int64_t shared = 0;
    std::ifstream("/proc/self/statm") >> size >> resident >> shared;
    const int64_t touched = (resident - shared) * static_cast<int64_t>(page_size());
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = ::mallinfo2();
    const auto reserved = static_cast<int64_t>(heap.arena + heap.hblkhd);
    return std::max(touched, reserved) - static_cast<int64_t>(heap.fordblks);
#else
    return touched;
#endif
}

bool fits(int64_t usable, int64_t bytes) {
    constexpr int64_t least_mapped = 128 << 10;
    const int64_t slack = usable < least_mapped ? 32 : 2 * static_cast<int64_t>(page_size());
    return bytes > 0 && usable >= bytes && usable - bytes < slack;
}

}  // namespace ductile::client::heap
