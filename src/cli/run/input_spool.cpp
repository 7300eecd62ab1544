#include "cli/run/input_spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "io/descriptors.hpp"

namespace ductile::cli {
namespace {

/// Of an endless stream into a job that might have to read all of it again.
constexpr uint64_t most_kept_input = uint64_t{16} << 30;

Descriptor make_spool_file() {
    std::string path = std::filesystem::temp_directory_path() / "ductile-input-XXXXXX";
    Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
    if (!file) throw_errno("cannot create " + path);
    ::unlink(path.c_str());
    return file;
}

}  // namespace

void InputSpool::append(std::string_view piece) {
    if (piece.empty()) return;
    try {
        if (!file_) file_ = make_spool_file();
        ::lseek(file_.get(), static_cast<off_t>(size_), SEEK_SET);
        io::write_all(file_.get(), piece, "its copy in $TMPDIR");
    } catch (const std::exception& error) {
        lose(size_, size_ + piece.size(), error.what());
    }
    size_ += piece.size();
    const uint64_t head = std::min(lost_from_, most_kept_input / 2);
    if (size_ > most_kept_input) lose(head, size_ - most_kept_input / 2, "only 16 GiB of it are kept");
}

void InputSpool::discard(uint64_t from, uint64_t to) { lose(from, std::min(to, size_), "it was no longer kept"); }

void InputSpool::lose(uint64_t from, uint64_t to, const std::string& cause) {
    if (from >= to || (from >= lost_from_ && to <= lost_to_)) return;
    const uint64_t fresh = from >= lost_from_ ? lost_to_ : from;
    lost_from_ = std::min(lost_from_, from);
    lost_to_ = std::max(lost_to_, to);
    loss_ = cause;
    // A file system frees only whole blocks, so this overlaps with the hole before.
    constexpr uint64_t block = 1 << 20;
    const uint64_t start = std::max(lost_from_, fresh / block * block);
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                static_cast<off_t>(lost_to_ - start));
}

std::string InputSpool::read(uint64_t position, size_t most) const {
    if (position >= lost_from_ && position < lost_to_) throw Error(fmt::format("at byte {}, {}", position, loss_));
    const uint64_t end = position < lost_from_ ? std::min(lost_from_, size_) : size_;
    std::string piece(std::min<uint64_t>(most, end - position), '\0');
    if (::pread(file_.get(), piece.data(), piece.size(), static_cast<off_t>(position)) != std::ssize(piece)) {
        throw_errno("cannot read its copy in $TMPDIR");
    }
    return piece;
}

}  // namespace ductile::cli
