// Pages that the file has already are overwritten through a mapping. New ones go through pwrite, which need not zero
// them first. The kernel answers a lack of memory by killing something, so the file looks before it grows.

#include "client/data/piece_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/memory.hpp"
#include "client/data/buffer.hpp"
#include "client/session/progress.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {
namespace {

/// A file grows by this much between two looks at the node's memory. Less is taken for granted, which keeps reading
/// /proc out of the usual pause.
constexpr size_t stride = size_t{8} << 20;

size_t padded(size_t bytes) { return static_cast<size_t>(snapshot::aligned(static_cast<int64_t>(bytes))); }

rlim_t limit_on(int resource) {
    rlimit limit{};
    return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/// O_TMPFILE would do, but shared file systems lack it. The name is one that a sweep of the folder removes.
Descriptor create_nameless_file(const std::string& folder) {
    const std::string suffix = ".piece";
    std::string path = folder + "/ductile-draft-XXXXXX" + suffix;
    Descriptor file(::mkostemps(path.data(), static_cast<int>(suffix.size()), O_CLOEXEC));
    if (file) ::unlink(path.c_str());
    return file;
}

}  // namespace

PieceFile::PieceFile(const std::string& folder) : place_(folder.empty() ? "a memory file" : "a file in " + folder) {
    file_ = folder.empty() ? Descriptor(::memfd_create("ductile-snapshot", MFD_CLOEXEC)) : create_nameless_file(folder);
    struct statfs system {};
    if (!file_ || ::fstatfs(file_.get(), &system) != 0) throw_errno("cannot create " + place_);
    takes_memory_ = folder.empty() || system.f_type == TMPFS_MAGIC;
}

PieceFile::~PieceFile() { unmap(); }

void PieceFile::write(const Parts& parts, int savers) {
    size_t length = 0;
    for (const auto part : parts) length += padded(part.size());
    savers_ = savers;
    afforded_ = !takes_memory_ || length < length_ + stride ? length : length_;
    set_length(length);

    constexpr std::array<std::byte, snapshot::alignment> zeros{};
    size_t offset = 0;
    for (const auto part : parts) {
        put(offset, part);
        put(offset + part.size(), std::span(zeros).first(padded(part.size()) - part.size()));
        offset += padded(part.size());
    }
}

void PieceFile::prepare_for_reuse() {
    // Under `ulimit -v` the address space is the program's to use.
    if (mapped_ == length_ || limit_on(RLIMIT_AS) != RLIM_INFINITY) return;
    // Lists grow a little all the time; the few new pages may as well fault when they are next written.
    if (length_ - mapped_ < mapped_ / 16) return remap(length_);
    unmap();
    void* const address = ::mmap(nullptr, length_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.get(), 0);
    if (address == MAP_FAILED) return;
    mapping_ = static_cast<std::byte*>(address);
    mapped_ = length_;
}

bool PieceFile::holds(const Parts& parts) const {
    if (!is_intact()) return false;
    size_t offset = 0;
    for (const auto part : parts) {
        if (offset + part.size() > length_ || !has_at(offset, part)) return false;
        offset += padded(part.size());
    }
    return offset == length_;
}

bool PieceFile::has_at(size_t offset, std::span<const std::byte> bytes) const {
    constexpr size_t step = size_t{256} << 10;
    std::vector<std::byte> copy(mapped_ == length_ ? 0 : step);
    for (size_t done = 0; done < bytes.size(); done += step) {
        const size_t count = std::min(step, bytes.size() - done);
        const size_t at = offset + done;
        if (!copy.empty() &&
            std::cmp_not_equal(::pread(file_.get(), copy.data(), count, static_cast<off_t>(at)), count)) {
            return false;
        }
        if (std::memcmp(copy.empty() ? mapping_ + at : copy.data(), &bytes[done], count) != 0) return false;
        note_progress();
    }
    return true;
}

bool PieceFile::is_intact() const {
    struct stat status {};
    return ::fstat(file_.get(), &status) == 0 && static_cast<size_t>(status.st_size) == length_;
}

Descriptor PieceFile::share() const {
    Descriptor copy(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) throw_errno("cannot pass on a memory file");
    return copy;
}

void PieceFile::set_length(size_t bytes) {
    if (bytes == length_) return;
    // It would be SIGXFSZ.
    if (const rlim_t limit = limit_on(RLIMIT_FSIZE); bytes > limit) {
        throw Error("the copy takes " + format_bytes(static_cast<int64_t>(bytes)) + ", but ulimit -f allows " +
                    format_bytes(static_cast<int64_t>(limit)));
    }
    if (bytes < mapped_) remap(bytes);
    if (::ftruncate(file_.get(), static_cast<off_t>(bytes)) != 0) throw_errno("cannot size " + place_);
    length_ = bytes;
}

void PieceFile::put(size_t offset, std::span<const std::byte> bytes) {
    size_t done = offset < mapped_ ? std::min(bytes.size(), mapped_ - offset) : 0;
    if (done > 0) copy_in_steps(mapping_ + offset, bytes.first(done));
    while (done < bytes.size()) {
        const size_t at = offset + done;
        if (at >= afforded_) require_memory_from(at);
        const size_t count = std::min({bytes.size() - done, afforded_ - at, stride});
        const ssize_t step = ::pwrite(file_.get(), &bytes[done], count, static_cast<off_t>(at));
        if (step < 0 && errno != EINTR) throw_errno("cannot write to " + place_);
        done += static_cast<size_t>(std::max<ssize_t>(step, 0));
        note_progress();
    }
}

// One look would not do: the node may have room for each rank's copy, and not for all. A stride for each rank stays
// free, so that together they cannot get past the end between two looks.
void PieceFile::require_memory_from(size_t offset) {
    const Headroom headroom = node_headroom();
    const int64_t room = std::max<int64_t>(headroom.bytes - savers_ * static_cast<int64_t>(stride), 0);
    if (const auto rest = static_cast<int64_t>(length_ - offset); rest > room) {
        throw LackOfMemory("its copy of " + format_bytes(static_cast<int64_t>(length_)) + " needs " +
                           format_bytes(rest) + " more, but " + headroom.limit + " leaves " + format_bytes(room) +
                           "; snapshots need room for two copies of all ranks' data, so use more nodes or memory");
    }
    afforded_ = offset + stride;
}

/// Without a mapping, `put` takes the slower way.
void PieceFile::remap(size_t bytes) {
    void* const address = ::mremap(mapping_, mapped_, bytes, MREMAP_MAYMOVE);
    if (address == MAP_FAILED) return unmap();
    mapping_ = static_cast<std::byte*>(address);
    mapped_ = bytes;
}

void PieceFile::unmap() {
    if (mapped_ > 0) ::munmap(mapping_, mapped_);
    mapping_ = nullptr;
    mapped_ = 0;
}

}  // namespace ductile::client
