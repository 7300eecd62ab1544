#include "client/saved/saved_boxes.hpp"

#include "base/error.hpp"
#include "client/saved/walks.hpp"
#include "layout/brokers.hpp"

namespace ductile::client {
namespace {

using layout::Box;

/// Some cells of one of a rank's windows. On the way to a broker, `rank` has the window; on the way back, it is the
/// rank at the other end.
struct BoxNote {
    Box box;
    size_t window = 0;
    int rank = 0;
    bool is_source = false;
};

/// What a broker has heard.
struct Listing {
    std::vector<BoxNote> notes;
    std::vector<Box> boxes;
};

class BoxWalk {
public:
    BoxWalk(int64_t cell_bytes, bool column_major) : cell_bytes_(cell_bytes), column_major_(column_major) {}

    void add(const Window& window, const Box& part) {
        parts_.emplace_back(&window, part);
        bytes_ += part.cells() * cell_bytes_;
    }

    int64_t bytes() const { return bytes_; }

    std::byte* adjacent() const {
        const layout::BoxCursor first = cursor_of(0);
        return parts_.size() == 1 && first.is_contiguous() ? parts_[0].first->data + first.offset() : nullptr;
    }

    template <class Visit>
    void walk(int64_t bytes, Visit visit) {
        while (bytes > 0) {
            if (cursor_.left() == 0) cursor_ = cursor_of(begun_++);
            const int64_t step = std::min(bytes, cursor_.left());
            std::byte* const data = parts_[begun_ - 1].first->data;
            cursor_.walk(step, [&](int64_t offset, int64_t length) { visit(data + offset, length); });
            bytes -= step;
        }
    }

private:
    layout::BoxCursor cursor_of(size_t part) const {
        return {parts_[part].first->stored, {parts_[part].second, column_major_}, cell_bytes_};
    }

    int64_t cell_bytes_;
    bool column_major_;
    std::vector<std::pair<const Window*, Box>> parts_;
    int64_t bytes_ = 0;
    size_t begun_ = 0;
    layout::BoxCursor cursor_;
};

/// One round of asking the brokers, and moving what they have paired. All of it is collective.
class BoxRound {
public:
    BoxRound(MoveGroup& crew, const Box& bounds, const std::vector<Window>& sources, const std::vector<Window>& gets)
        : crew_(crew), sources_(sources) {
        const layout::BrokerGrid grid(bounds, usual_lengths(bounds.dims), crew.size());
        Mail<BoxNote> notes;
        for (const std::vector<Window>* windows : {&sources, &gets}) {
            for (size_t index = 0; index < windows->size(); ++index) {
                for (const auto& [broker, part] : grid.parts_of((*windows)[index].box)) {
                    notes[broker].push_back({part, index, crew.rank(), windows == &sources});
                }
            }
        }
        for (const auto& entry : crew.trade(std::move(notes))) {
            for (const BoxNote& note : entry.second) {
                Listing& listing = note.is_source ? puts_ : gets_;
                listing.notes.push_back(note);
                listing.boxes.push_back(note.box);
            }
        }
    }

    const Listing& puts() const { return puts_; }
    const Listing& gets() const { return gets_; }

    /// For BoxTree::cover, on a tree of the puts.
    layout::BoxTree::Found pair_with(const BoxNote& target) {
        return [this, &target](size_t put, const Box& part) {
            const BoxNote& source = puts_.notes[put];
            pairs_[source.rank].push_back({part, source.window, target.rank, true});
            pairs_[target.rank].push_back({part, target.window, source.rank, false});
        };
    }

    /// Both ends of a pair hear of it from the same broker, so they list their parts in the same order.
    const std::byte* move(const ArrayShape& shape, const std::vector<Window>& targets, Arrival arrival) {
        std::map<int, BoxWalk> outgoing;
        std::map<int, BoxWalk> incoming;
        for (const auto& entry : crew_.trade(std::move(pairs_))) {
            for (const BoxNote& note : entry.second) {
                (note.is_source ? outgoing : incoming)
                    .try_emplace(note.rank, shape.item_bytes, shape.column_major)
                    .first->second.add((note.is_source ? sources_ : targets).at(note.window), note.box);
            }
        }
        return move_walks(crew_, outgoing, incoming, arrival);
    }

private:
    layout::Cell usual_lengths(int dims) const {
        std::vector<int64_t> sums(static_cast<size_t>(dims));
        for (const Window& window : sources_) {
            for (int axis = 0; axis < dims; ++axis) sums[axis] += window.box.length(axis);
        }
        sums.push_back(std::ssize(sources_));
        crew_.add_up(sums);
        layout::Cell lengths{};
        for (int axis = 0; axis < dims; ++axis) lengths.at(axis) = sums[axis] / std::max<int64_t>(sums.back(), 1);
        return lengths;
    }

    MoveGroup& crew_;
    const std::vector<Window>& sources_;
    Listing puts_;
    Listing gets_;
    Mail<BoxNote> pairs_;
};

}  // namespace

void SavedBoxes::put(const Window& window) {
    if (window.box.is_empty()) return;
    const layout::Piece piece{window.box, window.stored.column_major};
    layout::BoxCursor cursor(window.stored, piece, shape().item_bytes);
    append_cells(cursor.left(), [&](std::span<std::byte> room) {
        cursor.walk(std::ssize(room), [&, next = room.data()](int64_t offset, int64_t length) mutable {
            next = std::copy_n(window.data + offset, length, next);
        });
    });
    std::vector<int64_t> words;
    layout::encode_piece(piece, words);
    append_index(words);
    for (int axis = 0; axis < dims(); ++axis) widen(axis, piece.box.first.at(axis), piece.box.end.at(axis) - 1);
}

void SavedBoxes::get(const Window& window) {
    gets_.push_back(window);
    const int64_t stored = window.stored.box.cells();
    if (window.box.cells() >= stored / 2) prefer_huge_pages(window.data, stored * shape().item_bytes);
}

std::vector<Window> SavedBoxes::held() const {
    std::vector<Window> windows;
    std::byte* next = data().data();
    for (const layout::Piece& piece : layout::decode_pieces(index())) {
        windows.push_back({next, piece, piece.box});
        next += piece.box.cells() * shape().item_bytes;
    }
    return windows;
}

Saved::IndexCut SavedBoxes::cut_index(std::span<const std::byte> index,
                                      const std::vector<layout::Portion>& cells) const {
    const std::vector<layout::Piece> pieces = layout::decode_pieces(index);
    const auto require = [](bool holds) {
        if (!holds) throw Error("its list of boxes does not go with its cells");
    };
    IndexCut cut;
    auto piece = pieces.begin();
    int64_t from = 0;
    for (const auto& [peer, bytes] : cells) {
        std::vector<layout::Piece> parts;
        for (int64_t left = bytes / shape().item_bytes; left > 0;) {
            require(piece != pieces.end() && piece->box.dims == dims());
            const int64_t to = std::min(from + left, piece->box.cells());
            layout::cut_piece(*piece, from, to, parts);
            left -= to - from;
            from = to % piece->box.cells();
            if (from == 0) ++piece;
        }
        const size_t words_before = cut.rewritten.size();
        for (const layout::Piece& part : parts) layout::encode_piece(part, cut.rewritten);
        cut.portions.push_back({peer, static_cast<int64_t>((cut.rewritten.size() - words_before) * sizeof(int64_t))});
    }
    require(piece == pieces.end());
    return cut;
}

// Each cell is compared with one earlier copy, which is enough for all to be equal.
std::string SavedBoxes::check_copies(MoveGroup& crew) {
    const std::vector<Window> windows = held();
    BoxRound round(crew, bounds(), windows, {});
    const layout::BoxTree tree(round.puts().boxes);
    for (size_t put = 1; put < round.puts().notes.size(); ++put) {
        tree.cover(round.puts().boxes[put], round.pair_with(round.puts().notes[put]), put);
    }
    const std::byte* const difference = round.move(shape(), windows, Arrival::compare);
    if (difference == nullptr) return {};
    const Window& window = std::ranges::upper_bound(windows, difference, {}, &Window::data)[-1];
    const layout::Cell cell = window.stored.cell_at((difference - window.data) / shape().item_bytes);
    return "the cell " + layout::spell_cell(cell, dims()) + " is put twice with different values, once by " +
           crew.own_name() + "; put only the cells that each rank owns, or bring the copies up to date first";
}

std::string SavedBoxes::load(MoveGroup& crew) {
    std::string complaint;
    const auto miss = [&](int rank, const std::vector<Box>& missing) {
        if (!complaint.empty() || missing.empty()) return;
        complaint = crew.name_of(rank) + " asks for the cell " + layout::spell_cell(missing[0].first, dims()) +
                    ", which was never put; " +
                    (bounds().is_empty() ? "no cell was" : "all that was put lies in " + layout::spell(bounds()));
    };
    const layout::BoxTree all(bounds().is_empty() ? std::vector<Box>{} : std::vector{bounds()});
    for (const Window& window : gets_) miss(crew.rank(), all.cover(window.box, [](size_t, const Box&) {}));

    const std::vector<Window> windows = held();
    BoxRound round(crew, bounds(), windows, gets_);
    const layout::BoxTree tree(round.puts().boxes);
    for (const BoxNote& get : round.gets().notes) miss(get.rank, tree.cover(get.box, round.pair_with(get)));
    round.move(shape(), gets_, Arrival::store);
    brokered_puts_ = round.puts().boxes;
    brokered_gets_.insert(brokered_gets_.end(), round.gets().boxes.begin(), round.gets().boxes.end());
    return complaint;
}

std::string SavedBoxes::left_over() const {
    const layout::BoxTree loaded(brokered_gets_);
    for (const Box& put : brokered_puts_) {
        const std::vector<Box> rest = loaded.cover(put, [](size_t, const Box&) {});
        if (!rest.empty()) return "the cells " + layout::spell(rest[0]);
    }
    return {};
}

}  // namespace ductile::client
