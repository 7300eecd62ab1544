// Pages that the file has already are overwritten through a mapping. New ones go through pwrite, which need not zero
// them first, and which reports a lack of memory where a store would raise SIGBUS.

#include "client/data/piece_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {
namespace {

/// Less than this is taken for granted, which keeps reading /proc out of the usual pause.
constexpr size_t negligible_growth = size_t{8} << 20;

size_t padded(size_t bytes) { return static_cast<size_t>(snapshot::aligned(static_cast<int64_t>(bytes))); }

/// Either lack would end the process with a signal.
void require_room(size_t length, size_t growth) {
    rlimit limit{};
    if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) {
        throw Error("the copy takes " + format_bytes(static_cast<int64_t>(length)) + ", but ulimit -f allows " +
                    format_bytes(static_cast<int64_t>(limit.rlim_cur)));
    }
    if (growth < negligible_growth) return;
    const Headroom headroom = node_headroom();
    if (static_cast<int64_t>(growth) <= headroom.bytes) return;
    throw Error("the copy takes " + format_bytes(static_cast<int64_t>(growth)) + " more, but " + headroom.limit +
                " leaves " + format_bytes(headroom.bytes));
}

}  // namespace

PieceFile::PieceFile() : file_(::memfd_create("ductile-snapshot", MFD_CLOEXEC)) {
    if (!file_) throw_errno("cannot create a memory file");
}

PieceFile::~PieceFile() { unmap(); }

void PieceFile::write(const Parts& parts) {
    size_t length = 0;
    for (const auto part : parts) length += padded(part.size());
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
    if (mapped_ == length_) return;
    // Lists grow a little all the time; the few new pages may as well fault when they are next written.
    if (length_ - mapped_ < mapped_ / 16) return remap(length_);
    unmap();
    void* const address = ::mmap(nullptr, length_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.get(), 0);
    if (address == MAP_FAILED) throw_errno("cannot map a copy of " + format_bytes(static_cast<int64_t>(length_)));
    mapping_ = static_cast<std::byte*>(address);
    mapped_ = length_;
}

Descriptor PieceFile::share() const {
    Descriptor copy(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) throw_errno("cannot pass on a memory file");
    return copy;
}

void PieceFile::set_length(size_t bytes) {
    if (bytes == length_) return;
    if (bytes > length_) require_room(bytes, bytes - length_);
    if (bytes < mapped_) remap(bytes);
    if (::ftruncate(file_.get(), static_cast<off_t>(bytes)) != 0) throw_errno("cannot size a memory file");
    length_ = bytes;
}

void PieceFile::put(size_t offset, std::span<const std::byte> bytes) {
    size_t done = offset < mapped_ ? std::min(bytes.size(), mapped_ - offset) : 0;
    if (done > 0) std::memcpy(mapping_ + offset, bytes.data(), done);
    while (done < bytes.size()) {
        const ssize_t step =
            ::pwrite(file_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
        if (step < 0 && errno != EINTR) throw_errno("cannot write to a memory file");
        done += static_cast<size_t>(std::max<ssize_t>(step, 0));
    }
}

void PieceFile::remap(size_t bytes) {
    void* const address = ::mremap(mapping_, mapped_, bytes, MREMAP_MAYMOVE);
    if (address == MAP_FAILED) throw_errno("cannot map a copy of " + format_bytes(static_cast<int64_t>(bytes)));
    mapping_ = static_cast<std::byte*>(address);
    mapped_ = bytes;
}

void PieceFile::unmap() {
    if (mapped_ > 0) ::munmap(mapping_, mapped_);
    mapping_ = nullptr;
    mapped_ = 0;
}

}  // namespace ductile::client
