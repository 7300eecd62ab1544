#pragma once

// A piece is one rank's part of a snapshot, and has the same bytes in memory and on disk. Its records are a stored
// format: see docs/reference/snapshot-format.md before you change one.

#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.hpp"
#include "snapshot/shape.hpp"

namespace ductile::snapshot {

/// Counted from the start of the piece's data.
struct Extent {
    int64_t offset = 0;
    int64_t bytes = 0;
    DUCTILE_RECORD("extent", offset, bytes)
};

struct Entry {
    ArrayShape shape;
    std::vector<int64_t> cuts;  ///< Of an uneven partition or of saved data, and only in rank 0's piece.
    bool uses_allocator = false;
    bool is_constant = false;  ///< Its bytes are in the rank's constant piece, which has an entry of the same name.
    Extent data;
    Extent offsets;  ///< Of ragged rows; or the boxes or ids of saved data.
    DUCTILE_RECORD("entry", shape, cuts, uses_allocator, is_constant, data, offsets)
};

struct Description {
    int snapshot = 0;  ///< The one that it was made for.
    /// The snapshot of the constant piece that goes with it, or 0.
    int constants = 0;
    bool is_constant = false;
    bool is_big_endian = std::endian::native == std::endian::big;
    std::string group;
    int rank = 0;  ///< In the group.
    int size = 0;
    std::map<std::string, Entry> entries;
    /// Names that the program tracks before its first epoch, and had untracked.
    std::vector<std::string> retired;
    DUCTILE_RECORD("piece", snapshot, constants, is_constant, is_big_endian, group, rank, size, entries, retired)
};

/// The data, and each buffer in it, starts at a multiple of this.
constexpr int64_t alignment = 64;
constexpr int64_t aligned(int64_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }
constexpr int max_ranks = 1 << 24;

/// All that comes before the data.
std::string head_of(const Description& description);

/// Checks all but the data of a piece of that many `bytes`, which begins with `head`. Throws Error, whose text begins
/// with `name`.
Description describe_piece(std::string_view head, int64_t bytes, const std::string& name);

/// A whole file, mapped for reading. The descriptor may be closed afterwards. Nobody may shorten the file.
class MappedFile {
public:
    explicit MappedFile(int fd);
    std::string_view bytes() const { return {mapping_.get(), size_}; }

private:
    std::shared_ptr<char> mapping_;
    size_t size_ = 0;
};

class Piece {
public:
    /// Throws as `describe_piece` does.
    explicit Piece(MappedFile file, const std::string& name = "a piece of the snapshot");

    const Description& description() const { return description_; }
    std::string_view bytes_at(Extent extent) const { return data_.substr(extent.offset, extent.bytes); }

private:
    MappedFile file_;
    Description description_;
    std::string_view data_;
};

/// The rank, in a group of `new_size`, that is best given the pieces of `old_rank`.
constexpr int holder_of(int old_rank, int old_size, int new_size) {
    return static_cast<int>(int64_t{old_rank} * new_size / old_size);
}

/// What a rank tracks: each name, with its layout in words.
using Tracked = std::map<std::string, std::string>;
/// Why the pieces of two ranks of one group do not make a snapshot; empty if they do. The ranks are only for the text.
std::string disagreement(int rank, const Tracked& tracked, int other_rank, const Tracked& others);

}  // namespace ductile::snapshot
