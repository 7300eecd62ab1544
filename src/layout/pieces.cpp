#include "layout/pieces.hpp"

#include <cstring>

#include "base/error.hpp"

namespace ductile::layout {

Cell Piece::cell_at(int64_t position) const {
    Cell cell{};
    for (int level = 0; level < box.dims; ++level) {
        const int axis = axis_at(level);
        cell.at(axis) = box.first.at(axis) + position % box.length(axis);
        position /= box.length(axis);
    }
    return cell;
}

void encode_piece(const Piece& piece, std::vector<int64_t>& words) {
    words.insert(words.end(), {piece.box.dims, piece.column_major ? 1 : 0});
    for (int axis = 0; axis < piece.box.dims; ++axis) words.push_back(piece.box.first.at(axis));
    for (int axis = 0; axis < piece.box.dims; ++axis) words.push_back(piece.box.length(axis));
}

std::vector<Piece> decode_pieces(std::span<const std::byte> bytes) {
    const auto next = [&bytes](int64_t least, int64_t most) {
        int64_t word = 0;
        if (bytes.size() >= sizeof word) std::memcpy(&word, bytes.data(), sizeof word);
        if (bytes.size() < sizeof word || word < least || word > most) throw Error("its list of boxes is corrupt");
        bytes = bytes.subspan(sizeof word);
        return word;
    };
    std::vector<Piece> pieces;
    int64_t cells_left = max_index;
    while (!bytes.empty()) {
        Box box{.dims = static_cast<int>(next(1, max_box_dims))};
        const bool column_major = next(0, 1) == 1;
        for (int axis = 0; axis < box.dims; ++axis) box.first.at(axis) = next(-max_index, max_index);
        int64_t room = cells_left;
        for (int axis = 0; axis < box.dims; ++axis) {
            box.end.at(axis) = box.first.at(axis) + next(1, room);
            room /= box.length(axis);
        }
        cells_left -= box.cells();
        pieces.push_back({box, column_major});
    }
    return pieces;
}

// Each part is whole along the fast axes as far as `from` is aligned and `to` allows, and then as long as it can be.
void cut_piece(const Piece& piece, int64_t from, int64_t to, std::vector<Piece>& parts) {
    while (from < to) {
        Box part{.dims = piece.box.dims, .first = piece.cell_at(from)};
        int64_t cells = 1;
        bool is_whole = true;
        for (int level = 0; level < part.dims; ++level) {
            const int axis = piece.axis_at(level);
            const int64_t room = piece.box.end.at(axis) - part.first.at(axis);
            const int64_t length = is_whole ? std::min(room, (to - from) / cells) : 1;
            part.end.at(axis) = part.first.at(axis) + length;
            cells *= length;
            is_whole = is_whole && length == piece.box.length(axis);
        }
        parts.push_back({part, piece.column_major});
        from += cells;
    }
}

BoxCursor::BoxCursor(const Piece& stored, const Piece& walked, int64_t cell_bytes)
    : run_(cell_bytes), left_(walked.box.cells() * cell_bytes) {
    Cell strides{};
    int64_t stride = cell_bytes;
    for (int level = 0; level < stored.box.dims; ++level) {
        const int axis = stored.axis_at(level);
        strides.at(axis) = stride;
        offset_ += (walked.box.first.at(axis) - stored.box.first.at(axis)) * stride;
        stride *= stored.box.length(axis);
    }
    for (int level = 0; level < walked.box.dims; ++level) {
        const int axis = walked.axis_at(level);
        const int64_t count = walked.box.length(axis);
        if (levels_ == 0 && strides.at(axis) == run_) {
            run_ *= count;
        } else if (count > 1) {
            level_.at(levels_++) = {count, strides.at(axis)};
        }
    }
}

}  // namespace ductile::layout
