#pragma once

// Boxes in memory: the program's arrays, and the copies that its save hook has put.

#include <algorithm>
#include <cstddef>
#include <span>

#include "layout/box.hpp"

namespace ductile::layout {

/// All cells of a box, end to end.
struct Piece {
    Box box;
    bool column_major = false;

    bool operator==(const Piece&) const = default;
    /// The axis that runs fastest at level 0, and slowest at the last.
    int axis_at(int level) const { return column_major ? level : box.dims - 1 - level; }
    Cell cell_at(int64_t position) const;
};

/// Appends the form that snapshots store: the dimensions, the order, each first index and each length.
void encode_piece(const Piece& piece, std::vector<int64_t>& words);
/// Throws Error where the bytes are not of that form.
std::vector<Piece> decode_pieces(std::span<const std::byte> bytes);

/// Appends the fewest pieces that, end to end, are the cells at the positions [from, to) of `piece`.
void cut_piece(const Piece& piece, int64_t from, int64_t to, std::vector<Piece>& parts);

/// Walks through some cells of a piece, in either order, one stretch of adjacent bytes at a time.
class BoxCursor {
public:
    BoxCursor() = default;
    /// The box of `walked` lies in that of `stored`.
    BoxCursor(const Piece& stored, const Piece& walked, int64_t cell_bytes);

    int64_t left() const { return left_; }
    int64_t offset() const { return offset_ + passed_; }
    bool is_contiguous() const { return levels_ == 0; }

    /// Calls `visit(offset, length)` for the next `bytes`, which are at most `left`.
    template <class Visit>
    void walk(int64_t bytes, Visit visit) {
        left_ -= bytes;
        while (bytes > 0) {
            const int64_t length = std::min(run_ - passed_, bytes);
            visit(offset_ + passed_, length);
            bytes -= length;
            passed_ += length;
            if (passed_ == run_) next_run();
        }
    }

private:
    struct Level {
        int64_t count = 0;
        int64_t stride = 0;
        int64_t at = 0;
    };

    void next_run() {
        passed_ = 0;
        for (Level& level : std::span(level_).first(levels_)) {
            offset_ += level.stride;
            if (++level.at < level.count) return;
            offset_ -= level.stride * level.count;
            level.at = 0;
        }
    }

    std::array<Level, max_box_dims> level_{};
    size_t levels_ = 0;
    int64_t run_ = 0;
    int64_t offset_ = 0;  ///< Of the present run,
    int64_t passed_ = 0;  ///< and how much of it lies behind.
    int64_t left_ = 0;
};

}  // namespace ductile::layout
