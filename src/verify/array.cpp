#include "verify/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/error.hpp"
#include "layout/pieces.hpp"
#include "verify/pickle.hpp"

namespace ductile::verify {
namespace {

using snapshot::Layout;

std::vector<int64_t> numbers_in(std::string_view bytes) {
    std::vector<int64_t> numbers(bytes.size() / sizeof(int64_t));
    if (!numbers.empty()) std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(int64_t));
    return numbers;
}

/// Collects cells in any order, and gives them in that of their indices.
class CellSorter {
public:
    explicit CellSorter(Array& array) : array_(array) {}

    /// `data` has all of `stored`, in which `wanted` lies.
    void add(std::string_view data, const layout::Piece& stored, const layout::Box& wanted) {
        if (wanted.is_empty()) return;
        if (data.size() / array_.item_bytes < static_cast<size_t>(stored.box.cells()))
            throw Error("it has fewer cells than its index says");
        const int dims = array_.dims = wanted.dims;
        const layout::Piece order{wanted, array_.column_major};
        layout::Cell strides{};
        auto stride = static_cast<int64_t>(array_.item_bytes);
        for (int level = 0; level < dims; ++level) {
            strides.at(stored.axis_at(level)) = stride;
            stride *= stored.box.length(stored.axis_at(level));
        }
        const int fastest = order.axis_at(0);
        for (int64_t position = 0; position < wanted.cells(); position += wanted.length(fastest)) {
            const layout::Cell cell = order.cell_at(position);
            Source source{
                .stretch = {.count = wanted.length(fastest)}, .data = data.data(), .stride = strides.at(fastest)};
            for (int axis = 0; axis < dims; ++axis) {
                source.stretch.first.at(array_.column_major ? dims - 1 - axis : axis) = cell.at(axis);
                source.data += (cell.at(axis) - stored.box.first.at(axis)) * strides.at(axis);
            }
            sources_.push_back(source);
        }
    }

    void finish() {
        std::ranges::stable_sort(sources_, {}, [](const Source& source) { return source.stretch.first; });
        const auto item_bytes = static_cast<int64_t>(array_.item_bytes);
        for (const Source& source : sources_) {
            const int64_t known = extend(source.stretch);
            const int64_t step = source.stride == item_bytes ? source.stretch.count - known : 1;
            for (int64_t at = known; at < source.stretch.count; at += step) {
                array_.bytes.append(source.data + at * source.stride, static_cast<size_t>(step * item_bytes));
            }
        }
    }

private:
    struct Source {
        Array::Stretch stretch;
        const char* data = nullptr;
        int64_t stride = 0;
    };

    /// Gives how many of its first cells the array has already.
    int64_t extend(const Array::Stretch& next) {
        const auto last = static_cast<size_t>(array_.dims - 1);
        if (!array_.stretches.empty()) {
            Array::Stretch& previous = array_.stretches.back();
            const bool is_same_row = std::equal(next.first.begin(), next.first.begin() + last, previous.first.begin());
            const int64_t overlap = previous.first.at(last) + previous.count - next.first.at(last);
            if (is_same_row && overlap >= 0) {
                previous.count += std::max<int64_t>(next.count - overlap, 0);
                return std::min(overlap, next.count);
            }
        }
        array_.stretches.push_back(next);
        return 0;
    }

    Array& array_;
    std::vector<Source> sources_;
};

void add_share(CellSorter& sorter, const Part& part) {
    const snapshot::SampledName& name = *part.name;
    layout::Box own{.dims = static_cast<int>(name.count.size())};
    layout::Piece stored{own, name.shape.column_major};
    for (size_t axis = 0; axis < name.count.size(); ++axis) {
        const int64_t ghost = axis < name.shape.ghost.size() ? name.shape.ghost[axis] : 0;
        own.first.at(axis) = name.first[axis];
        own.end.at(axis) = name.first[axis] + name.count[axis];
        stored.box.first.at(axis) = own.first.at(axis) - ghost;
        stored.box.end.at(axis) = own.end.at(axis) + ghost;
    }
    sorter.add(part.data, stored, own);
}

void add_matrix_blocks(CellSorter& sorter, const Part& part) {
    const snapshot::SampledName& name = *part.name;
    const std::vector<int64_t>& block = name.shape.block;
    for (int64_t column = 0; column < name.count[1]; column += block[1]) {
        for (int64_t row = 0; row < name.count[0]; row += block[0]) {
            // The rank's memory, as if the rest of it lay around this block in the matrix.
            layout::Box own{.dims = 2};
            layout::Piece stored{own, true};
            for (const size_t axis : {0, 1}) {
                const int64_t local = axis == 0 ? row : column;
                own.first.at(axis) = local * name.parts[axis] + name.coords[axis] * block[axis];
                own.end.at(axis) = own.first.at(axis) + std::min(block[axis], name.count[axis] - local);
                stored.box.first.at(axis) = own.first.at(axis) - local;
                stored.box.end.at(axis) = stored.box.first.at(axis) + name.count[axis];
            }
            sorter.add(part.data, stored, own);
        }
    }
}

/// Value j of row i is the cell (i, j).
std::vector<layout::Piece> pieces_of_rows(const Part& part) {
    const std::vector<int64_t> starts = numbers_in(part.offsets);
    std::vector<layout::Piece> pieces;
    for (size_t at = 1; at < starts.size(); ++at) {
        const int64_t row = part.name->first.at(0) + static_cast<int64_t>(at) - 1;
        pieces.push_back({{2, {row, 0}, {row + 1, starts[at] - starts[at - 1]}}});
    }
    return pieces;
}

void add_pieces(CellSorter& sorter, const Part& part, const std::vector<layout::Piece>& pieces) {
    std::string_view rest = part.data;
    for (const layout::Piece& piece : pieces) {
        sorter.add(rest, piece, piece.box);
        rest.remove_prefix(static_cast<size_t>(piece.box.cells() * part.name->shape.item_bytes));
    }
}

void add_ids(CellSorter& sorter, const Part& part) {
    std::string_view rest = part.data;
    for (const int64_t id : numbers_in(part.offsets)) {
        const layout::Piece piece{{1, {id}, {id + 1}}};
        sorter.add(rest, piece, piece.box);
        rest.remove_prefix(static_cast<size_t>(part.name->shape.item_bytes));
    }
}

void assemble_cells(Array& array, const std::vector<Part>& parts) {
    array.kind = Array::Kind::indexed;
    CellSorter sorter(array);
    for (const Part& part : parts) {
        switch (part.name->shape.layout) {
            case Layout::matrix:
                array.column_major = true;
                add_matrix_blocks(sorter, part);
                break;
            case Layout::ragged:
                add_pieces(sorter, part, pieces_of_rows(part));
                break;
            case Layout::saved_boxes:
                add_pieces(sorter, part, layout::decode_pieces(std::as_bytes(std::span(part.offsets))));
                break;
            case Layout::saved_ids:
                add_ids(sorter, part);
                break;
            default:
                add_share(sorter, part);
        }
    }
    sorter.finish();
}

/// Parcels of one length are as good as items. Of others, only the sorted whole can be compared.
void assemble_parcels(Array& array, const std::vector<Part>& parts) {
    constexpr size_t frame = 16;
    std::vector<std::string> parcels;
    for (const Part& part : parts) {
        for (std::string_view rest = part.data; rest.size() >= frame;) {
            const auto length = static_cast<size_t>(numbers_in(rest.substr(0, frame)).front());
            parcels.push_back(without_pickling(rest.substr(frame, length)));
            rest.remove_prefix(std::min(rest.size(), frame + (length + frame - 1) / frame * frame));
        }
    }
    std::ranges::sort(parcels);
    const auto is_like_first = [&](const std::string& parcel) { return parcel.size() == parcels.front().size(); };
    const bool is_regular = !parcels.empty() && std::ranges::all_of(parcels, is_like_first);
    array.kind = Array::Kind::packed;
    array.item_bytes = is_regular ? std::max<size_t>(parcels.front().size(), 1) : 1;
    for (const std::string& parcel : parcels) array.bytes += parcel;
}

}  // namespace

std::string Array::spell_place(size_t offset) const {
    if (kind != Kind::indexed) return fmt::format("byte {}", kind == Kind::replicated ? offset : offset % item_bytes);
    auto position = static_cast<int64_t>(offset / item_bytes);
    auto stretch = stretches.begin();
    for (; position >= stretch->count; ++stretch) position -= stretch->count;
    layout::Cell cell = stretch->first;
    cell.at(dims - 1) += position;
    if (column_major) std::reverse(cell.begin(), cell.begin() + dims);
    const std::string within = item_bytes > sizeof(double) ? fmt::format(", byte {}", offset % item_bytes) : "";
    return "index " + layout::spell_cell(cell, dims) + within;
}

Array assemble(const std::vector<Part>& parts) {
    const snapshot::SampledName& name = *parts.front().name;
    const Layout layout = name.shape.layout;
    const bool has_items = layout == Layout::balanced_items || layout == Layout::routed_items;
    Array array{.item_bytes = static_cast<size_t>(std::max<int64_t>(name.shape.item_bytes, 1)),
                .type = name.shape.is_saved() ? name.shape.cell_type() : "",
                .column_major = name.shape.column_major,
                .is_saved = name.shape.is_saved(),
                .is_constant = name.is_constant};
    if (name.shape.is_replicated()) {
        for (const Part& part : parts) array.copies.push_back(without_pickling(part.data));
        array.bytes = std::move(array.copies.front());
        array.copies.erase(array.copies.begin());
        return array;
    }
    if (has_items) {
        array.kind = Array::Kind::unordered;
        for (const Part& part : parts) array.bytes += part.data;
    } else if (layout == Layout::packed) {
        assemble_parcels(array, parts);
    } else {
        assemble_cells(array, parts);
    }
    return array;
}

size_t placement_of(const std::vector<Part>& parts) {
    size_t hash = 0;
    for (const Part& part : parts) {
        const Layout layout = part.name->shape.layout;
        if (part.name->shape.is_replicated()) break;
        const bool has_no_index =
            layout == Layout::balanced_items || layout == Layout::routed_items || layout == Layout::packed;
        hash = (hash * 31 + std::hash<std::string_view>{}(has_no_index ? part.data : part.offsets)) * 31 +
               part.data.size();
    }
    return hash;
}

}  // namespace ductile::verify
