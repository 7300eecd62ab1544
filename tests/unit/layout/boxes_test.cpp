// Boxes, pieces and brokers against an oracle that lists every single cell.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "layout/brokers.hpp"
#include "layout/pieces.hpp"
#include "layout/plan.hpp"

namespace ductile::layout {
namespace {

int64_t pick(int64_t low, int64_t high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

Box pick_box_in(const Box& outer) {
    Box box{.dims = outer.dims};
    for (int axis = 0; axis < box.dims; ++axis) {
        box.first.at(axis) = pick(outer.first.at(axis), outer.end.at(axis) - 1);
        box.end.at(axis) = pick(box.first.at(axis) + 1, outer.end.at(axis));
    }
    return box;
}

Box pick_space() {
    Box space{.dims = static_cast<int>(pick(1, max_box_dims))};
    for (int axis = 0; axis < space.dims; ++axis) {
        space.first.at(axis) = pick(-5, 5);
        space.end.at(axis) = space.first.at(axis) + pick(1, 1 + 12 / space.dims);
    }
    return space;
}

std::vector<Cell> cells_of(const Piece& piece) {
    std::vector<Cell> cells{piece.box.first};
    for (int level = piece.box.dims - 1; level >= 0; --level) {
        const int axis = piece.column_major ? level : piece.box.dims - 1 - level;
        for (Cell cell : std::exchange(cells, {})) {
            for (; cell.at(axis) < piece.box.end.at(axis); ++cell.at(axis)) cells.push_back(cell);
        }
    }
    return cells;
}

TEST(Pieces, AnyStretchOfCellsIsAFewBoxes) {
    EXPECT_TRUE(rc::check([] {
        const Piece piece{pick_space(), pick(0, 1) == 1};
        const std::vector<Cell> all = cells_of(piece);
        const int64_t from = pick(0, std::ssize(all));
        const int64_t to = pick(from, std::ssize(all));
        std::vector<Piece> parts;
        cut_piece(piece, from, to, parts);
        std::vector<Cell> cells;
        std::vector<int64_t> words;
        for (const Piece& part : parts) {
            std::ranges::copy(cells_of(part), std::back_inserter(cells));
            encode_piece(part, words);
        }
        RC_ASSERT(std::ranges::equal(cells, std::span(all).subspan(from, to - from)));
        RC_ASSERT(std::ssize(parts) < 2 * piece.box.dims);
        RC_ASSERT(decode_pieces(std::as_bytes(std::span(words))) == parts);
    }));
}

TEST(Pieces, ACorruptListIsRefused) {
    using Words = std::vector<int64_t>;
    for (const Words& words : {Words{9}, Words{1, 0, 5}, Words{1, 2, 0, 1}, Words{1, 0, 0, 0},
                               Words{2, 0, 0, 0, max_index, 2}, Words{1, 0, INT64_MAX, 1}}) {
        EXPECT_THROW(decode_pieces(std::as_bytes(std::span(words))), Error);
    }
}

TEST(Pieces, ACursorVisitsEachByteInEitherOrder) {
    EXPECT_TRUE(rc::check([] {
        constexpr int64_t cell_bytes = 3;
        const Piece stored{pick_space(), pick(0, 1) == 1};
        const Piece walked{pick_box_in(stored.box), pick(0, 1) == 1};
        std::map<Cell, int64_t> position;
        for (const Cell& cell : cells_of(stored)) position.emplace(cell, position.size());
        std::vector<int64_t> expected;
        for (const Cell& cell : cells_of(walked)) {
            for (int64_t byte = 0; byte < cell_bytes; ++byte) expected.push_back(position[cell] * cell_bytes + byte);
        }
        std::vector<int64_t> visited;
        for (BoxCursor cursor(stored, walked, cell_bytes); cursor.left() > 0;) {
            cursor.walk(pick(1, cursor.left()), [&](int64_t offset, int64_t length) {
                for (int64_t byte = 0; byte < length; ++byte) visited.push_back(offset + byte);
            });
        }
        RC_ASSERT(visited == expected);
    }));
}

TEST(Brokers, EachCellHasOneBrokerWhateverBoxItIsIn) {
    EXPECT_TRUE(rc::check([] {
        const Box space = pick_space();
        const int ranks = static_cast<int>(pick(1, 70));
        const BrokerGrid grid(space, {pick(0, 3), pick(0, 3), pick(0, 3)}, ranks);
        std::map<Cell, int> broker_of;
        for (const auto& [broker, part] : grid.parts_of(space)) {
            RC_ASSERT(broker < ranks);
            for (const Cell& cell : cells_of({part})) RC_ASSERT(broker_of.emplace(cell, broker).second);
        }
        RC_ASSERT(std::ssize(broker_of) == space.cells());
        const Box box = pick_box_in(space);
        int64_t cells = 0;
        for (const auto& [broker, part] : grid.parts_of(box)) {
            cells += part.cells();
            for (const Cell& cell : cells_of({part})) RC_ASSERT(broker_of.at(cell) == broker);
        }
        RC_ASSERT(cells == box.cells());
    }));
}

TEST(Brokers, ATreeFindsEachCellOnceOrReportsIt) {
    EXPECT_TRUE(rc::check([] {
        const Box space = pick_space();
        std::vector<Box> boxes(pick(0, 20));
        for (Box& box : boxes) box = pick_box_in(space);
        const size_t limit = pick(0, std::ssize(boxes));
        std::set<Cell> held;
        for (const Box& box : std::span(boxes).first(limit)) {
            for (const Cell& cell : cells_of({box})) held.insert(cell);
        }
        const Box wanted = pick_box_in(space);
        std::vector<Cell> seen;
        const auto found = [&](size_t index, const Box& part) {
            RC_ASSERT(index < limit && intersection(part, boxes[index]) == part);
            std::ranges::copy(cells_of({part}), std::back_inserter(seen));
        };
        for (const Box& missing : BoxTree(boxes).cover(wanted, found, limit)) {
            for (const Cell& cell : cells_of({missing})) RC_ASSERT(!held.contains(seen.emplace_back(cell)));
        }
        std::ranges::sort(seen);
        RC_ASSERT(seen == cells_of({wanted}));
    }));
}

TEST(Spill, StayersKeepTheirOwnAndNobodyIsFilledBeyondTheMean) {
    EXPECT_TRUE(rc::check([] {
        constexpr int64_t item_bytes = 1 << 20;
        const int new_size = static_cast<int>(pick(1, 8));
        std::vector<int64_t> counts(pick(1, 8));
        std::vector<int> new_ranks;
        std::vector<int64_t> kept(new_size);
        int next = 0;
        for (int64_t& count : counts) {
            count = pick(0, 50);
            new_ranks.push_back(next < new_size && pick(0, 1) == 1 ? next++ : no_rank);
            if (new_ranks.back() != no_rank) kept[new_ranks.back()] = count;
        }
        std::vector<int64_t> after(new_size);
        for (int rank = 0; rank < std::ssize(counts); ++rank) {
            int64_t sent = 0;
            for (const auto& [peer, bytes] : spill(counts, new_ranks, new_size, item_bytes, rank)) {
                RC_ASSERT(new_ranks[rank] == no_rank || peer == new_ranks[rank]);
                after.at(peer) += bytes / item_bytes;
                sent += bytes / item_bytes;
            }
            RC_ASSERT(sent == counts[rank]);
        }
        const int64_t mean = std::reduce(counts.begin(), counts.end()) / new_size + 1;
        for (int rank = 0; rank < new_size; ++rank) RC_ASSERT(after[rank] <= std::max(kept[rank], mean));
    }));
}

}  // namespace
}  // namespace ductile::layout
