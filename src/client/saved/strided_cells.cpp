#include "client/saved/strided_cells.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.hpp"

namespace ductile::client {
namespace {

constexpr size_t dims_of_a_box = std::size(ductile_box{}.first);

void require_one_each(const char* what, const ductile_numbers& numbers, size_t dims) {
    if (numbers.values == nullptr || numbers.count == static_cast<int64_t>(dims)) return;
    throw InputError(std::string("`") + what + "` needs a number for each of the array's " + std::to_string(dims) +
                     " dimensions, but has " + std::to_string(numbers.count));
}

}  // namespace

StridedCells::StridedCells(const ductile_array& array)
    : data_(static_cast<std::byte*>(array.data)),
      element_bytes_(array.element_bytes),
      cell_bytes_(array.element_bytes),
      type_(array.type == nullptr ? "" : array.type) {
    if (element_bytes_ == 0) throw InputError("the array's elements have no bytes");
    box_.column_major = array.column_major != 0 ? 1 : 0;
    auto span = static_cast<int64_t>(element_bytes_);
    for (int dim = 0; dim < array.dims; ++dim) {
        const int64_t extent = array.extent[dim];
        if (extent < 0 || __builtin_mul_overflow(span, extent, &span)) {
            throw InputError("the array cannot have the extent " + std::to_string(extent));
        }
        dimensions_.push_back({array.lower == nullptr ? 0 : array.lower[dim], extent, array.stride[dim]});
    }
    if (dimensions_.empty()) dimensions_.push_back({0, 1, span});
    if (data_ == nullptr && span > 0) throw InputError("the array's address is NULL");
}

StridedCells::StridedCells(const ductile_array& array, const ductile_placement& placement) : StridedCells(array) {
    place(placement);
    const bool is_folded = dimensions_.size() > dims_of_a_box;
    if (is_folded) {
        fold(placement.split);
    } else {
        for (const Dimension& dimension : dimensions_) add_to_box(dimension);
    }
    if (box_.column_major == 0) std::ranges::reverse(dimensions_);
    if (!is_folded) find_stored_box();
}

StridedCells::StridedCells(const ductile_array& array, int64_t ids) : StridedCells(array) {
    if (box_.column_major == 0) std::ranges::reverse(dimensions_);
    if (dimensions_.back().count != ids) {
        throw InputError("there are " + std::to_string(ids) + " ids, but the array's " +
                         (box_.column_major == 0 ? "first" : "last") + " extent is " +
                         std::to_string(dimensions_.back().count));
    }
    is_direct_ = true;
    for (const Dimension& dimension : dimensions_) {
        if (dimension.count > 1 && dimension.stride != static_cast<int64_t>(cell_bytes_)) is_direct_ = false;
        if (&dimension != &dimensions_.back()) cell_bytes_ *= static_cast<size_t>(dimension.count);
    }
}

void StridedCells::place(const ductile_placement& placement) {
    require_one_each("first", placement.first, dimensions_.size());
    require_one_each("ghost", placement.ghost, dimensions_.size());
    const bool has_ghosts = placement.ghost.values != nullptr && bytes() > 0;
    for (size_t dim = 0; dim < dimensions_.size(); ++dim) {
        Dimension& dimension = dimensions_[dim];
        const int64_t ghost = has_ghosts ? placement.ghost.values[dim] : 0;
        if (ghost < 0 || ghost > dimension.count / 2) {
            throw InputError("an extent of " + std::to_string(dimension.count) + " cannot have " +
                             std::to_string(ghost) + " ghost cells at each end");
        }
        dimension.first = placement.first.values == nullptr ? dimension.first + ghost : placement.first.values[dim];
        dimension.count -= 2 * ghost;
        data_ += ghost * dimension.stride;
    }
}

// No rank knows the global extents, so only dimensions that are whole everywhere can share an index.
void StridedCells::fold(const ductile_numbers& split) {
    std::vector<int64_t> kept(dims_of_a_box - 1);
    std::iota(kept.begin(), kept.end(), 0);
    if (split.values != nullptr) kept.assign(split.values, split.values + split.count);
    std::vector<Dimension> apart;
    std::vector<Dimension> folded;
    std::string bounds;
    for (size_t dim = 0; dim < dimensions_.size(); ++dim) {
        const Dimension& dimension = dimensions_[dim];
        const bool is_kept = std::ranges::count(kept, static_cast<int64_t>(dim)) > 0;
        (is_kept ? apart : folded).push_back(dimension);
        bounds += (dim == 0 ? " (" : ", ") + (is_kept ? "split" : std::to_string(dimension.count));
        if (!is_kept && dimension.first != box_.column_major) bounds += " from " + std::to_string(dimension.first);
    }
    if (apart.size() != kept.size() || kept.size() >= dims_of_a_box) {
        throw InputError("`split` must name up to 7 different dimensions of the array's " +
                         std::to_string(dimensions_.size()));
    }
    for (const Dimension& dimension : apart) add_to_box(dimension);
    int64_t count = 1;
    for (const Dimension& dimension : folded) count *= dimension.count;
    add_to_box({box_.column_major, count, 0});
    type_ += bounds + ")";
    dimensions_ = std::move(apart);
    dimensions_.insert(dimensions_.end(), folded.begin(), folded.end());
}

void StridedCells::add_to_box(const Dimension& dimension) {
    box_.first[box_.dims] = dimension.first;
    box_.count[box_.dims++] = dimension.count;
}

// The cells are a corner of some larger array if each stride is a multiple of the one before.
void StridedCells::find_stored_box() {
    ductile_box box = box_;
    std::copy_n(box.first, box.dims, box.stored_first);
    std::copy_n(box.count, box.dims, box.stored_count);
    int64_t inner_stride = 0;
    auto dense_stride = static_cast<int64_t>(element_bytes_);
    for (int order = 0; order < box.dims && bytes() > 0; ++order) {
        const Dimension& dimension = dimensions_[static_cast<size_t>(order)];
        const int64_t stride = dimension.count == 1 ? dense_stride : dimension.stride;
        if (stride != dense_stride) {
            if (order == 0 || stride < dense_stride || stride % inner_stride != 0) return;
            box.stored_count[box.column_major != 0 ? order - 1 : box.dims - order] = stride / inner_stride;
        }
        inner_stride = stride;
        dense_stride = stride * dimension.count;
    }
    box_ = box;
    is_direct_ = true;
}

size_t StridedCells::bytes() const {
    size_t bytes = element_bytes_;
    for (const Dimension& dimension : dimensions_) bytes *= static_cast<size_t>(dimension.count);
    return bytes;
}

bool StridedCells::repeats_elements() const {
    return bytes() > 0 && std::ranges::any_of(dimensions_, [](const Dimension& dimension) {
               return dimension.count > 1 && dimension.stride == 0;
           });
}

template <class Copy>
void StridedCells::for_each_run(Copy copy) const {
    const size_t total = bytes();
    size_t run = element_bytes_;
    auto outer = dimensions_.begin();
    for (; outer != dimensions_.end() && (outer->count == 1 || outer->stride == static_cast<int64_t>(run)); ++outer) {
        run *= static_cast<size_t>(outer->count);
    }
    std::vector<int64_t> indices(dimensions_.size());
    int64_t offset = 0;
    for (size_t done = 0; done < total; done += run) {
        copy(data_ + offset, done, run);
        auto index = indices.begin();
        for (auto dimension = outer; dimension != dimensions_.end(); ++dimension, ++index) {
            offset += dimension->stride;
            if (++*index < dimension->count) break;
            offset -= dimension->count * dimension->stride;
            *index = 0;
        }
    }
}

void StridedCells::gather(std::byte* packed) const {
    for_each_run([packed](const std::byte* cells, size_t at, size_t bytes) { std::memcpy(packed + at, cells, bytes); });
}

void StridedCells::scatter(const std::byte* packed) const {
    for_each_run([packed](std::byte* cells, size_t at, size_t bytes) { std::memcpy(cells, packed + at, bytes); });
}

}  // namespace ductile::client
