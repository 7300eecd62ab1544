// The verbs of ductile::Job for tracked data; <ductile/data.h> has their contracts. Programs include
// <ductile/ductile.hpp>.
//
// A vector is tracked as the object it is, so std::swap(u, next) just works. Ductile sets its length, which the
// program must keep unless the layout says otherwise. An exception from a callback fails the call or the crossing.
#ifndef DUCTILE_DATA_HPP
#define DUCTILE_DATA_HPP

#include <ductile/containers.h>

#include <cstdint>
#include <ductile/allocator.hpp>
#include <ductile/common.hpp>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ductile {

/// Items [first, first + count).
struct Range {
    int64_t first = 0;
    int64_t count = 0;
};

using GridShape = ductile_grid_shape;
using MatrixShape = ductile_matrix_shape;

/// What a `pack` callback sends its parcels with.
class Packer {
public:
    Packer(ductile_packer* packer, int new_rank, int new_size) : packer_(packer), rank_(new_rank), size_(new_size) {}
    /// -1 where this process keeps nothing.
    int new_rank() const { return rank_; }
    int new_size() const { return size_; }
    void send(int to, const void* data, size_t bytes) { detail::checked(ductile_pack(packer_, to, data, bytes)); }

private:
    ductile_packer* packer_;
    int rank_;
    int size_;
};

namespace detail {

template <class Vector>
ductile_container container_of(Vector& vector) {
    using Item = typename Vector::value_type;
    static_assert(std::is_trivially_copyable_v<Item>, "items move as bytes; use track_packed for other types");
    static_assert(!std::is_same_v<Item, bool>, "std::vector<bool> has no array of items; use std::vector<char>");
    ductile_container container{};
    container.object = &vector;
    container.view = [](void* object, size_t* bytes, size_t* capacity) -> void* {
        Vector& self = *static_cast<Vector*>(object);
        *bytes = self.size() * sizeof(Item);
        *capacity = self.capacity() * sizeof(Item);
        return self.data();
    };
    container.reserve = [](void* object, size_t bytes) { static_cast<Vector*>(object)->reserve(bytes / sizeof(Item)); };
    container.resize = [](void* object, size_t bytes) { static_cast<Vector*>(object)->resize(bytes / sizeof(Item)); };
    container.detach = [](void* object) -> void* { return new Vector(std::move(*static_cast<Vector*>(object))); };
    container.destroy = [](void* detached) { delete static_cast<Vector*>(detached); };
    container.is_heap = std::is_same_v<typename Vector::allocator_type, std::allocator<Item>>;
    if constexpr (std::is_same_v<typename Vector::allocator_type, Allocator<Item>>) {
        container.adopt = [](void* object, void* data, size_t bytes) {
            *static_cast<Vector*>(object) = Allocator<Item>::template adopt<Vector>(data, bytes / sizeof(Item));
        };
    }
    return container;
}

template <class T>
size_t bytes_of(int64_t width) {
    if (width < 1 || static_cast<uint64_t>(width) > INT64_MAX / sizeof(T)) {
        throw Exception(DUCTILE_ERR_USAGE, ("an item cannot have " + std::to_string(width) + " elements").c_str());
    }
    return static_cast<size_t>(width) * sizeof(T);
}

}  // namespace detail

/// A base of ductile::Job.
class Tracker {
public:
    static constexpr int this_rank = DUCTILE_THIS_RANK;

    void untrack(const std::string& name) {
        detail::checked(ductile_untrack(name.c_str()));
        callbacks_.erase(name);
    }

    template <class T>
    void track_replicated(const std::string& name, T& value) {
        static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                      "a replicated value moves as bytes; use track_packed for other types");
        detail::checked(ductile_track_replicated(name.c_str(), &value, sizeof(T)));
    }
    /// Vectors and strings take the length of rank 0's.
    template <class T, class Alloc>
    void track_replicated(const std::string& name, std::vector<T, Alloc>& values) {
        const ductile_container data = detail::container_of(values);
        detail::checked(ductile_track_replicated_list_in(name.c_str(), &data, sizeof(T)));
    }
    void track_replicated(const std::string& name, std::string& text) {
        const ductile_container data = detail::container_of(text);
        detail::checked(ductile_track_replicated_list_in(name.c_str(), &data, 1));
    }

    /// This rank's share of `total` items, each of `width` elements: the rows of a matrix, say.
    template <class T, class Alloc>
    void track_block(const std::string& name, std::vector<T, Alloc>& items, int64_t total, int64_t width = 1) {
        const ductile_container data = detail::container_of(items);
        detail::checked(ductile_track_block_in(name.c_str(), &data, total, detail::bytes_of<T>(width)));
    }

    /// Splits evenly.
    void track_partition(const std::string& name, int64_t total) {
        detail::checked(ductile_track_partition(name.c_str(), total, nullptr));
    }
    void track_weighted_partition(const std::string& name, int64_t total, std::function<double(int64_t item)> weight) {
        auto kept = std::make_shared<decltype(weight)>(std::move(weight));
        const ductile_split split{call<double, int64_t>, nullptr, kept.get()};
        detail::checked(ductile_track_partition(name.c_str(), total, &split));
        callbacks_[name] = kept;
    }
    void track_chosen_partition(const std::string& name, int64_t total,
                                std::function<int64_t(int rank, int size)> first) {
        auto kept = std::make_shared<decltype(first)>(std::move(first));
        const ductile_split split{nullptr, call<int64_t, int, int>, kept.get()};
        detail::checked(ductile_track_partition(name.c_str(), total, &split));
        callbacks_[name] = kept;
    }

    template <class T, class Alloc>
    void track_block_on(const std::string& name, std::vector<T, Alloc>& items, const std::string& partition,
                        int64_t width = 1) {
        const ductile_container data = detail::container_of(items);
        detail::checked(ductile_track_block_on_in(name.c_str(), &data, partition.c_str(), detail::bytes_of<T>(width)));
    }

    /// The program may change the rows' lengths.
    template <class T, class Alloc>
    void track_ragged(const std::string& name, std::vector<T, Alloc>& values, std::vector<int64_t>& offsets,
                      const std::string& partition) {
        const ductile_container data = detail::container_of(values);
        const ductile_container starts = detail::container_of(offsets);
        detail::checked(ductile_track_ragged_in(name.c_str(), &data, &starts, partition.c_str(), sizeof(T)));
    }

    template <class T, class Alloc>
    void track_grid(const std::string& name, std::vector<T, Alloc>& cells, const GridShape& shape, int64_t width = 1) {
        const ductile_container data = detail::container_of(cells);
        detail::checked(ductile_track_grid_in(name.c_str(), &data, &shape, detail::bytes_of<T>(width)));
    }

    template <class T, class Alloc>
    void track_matrix(const std::string& name, std::vector<T, Alloc>& items, const MatrixShape& shape) {
        const ductile_container data = detail::container_of(items);
        detail::checked(ductile_track_matrix_in(name.c_str(), &data, &shape, sizeof(T)));
    }

    /// The program may change the length.
    template <class T, class Alloc>
    void track_items(const std::string& name, std::vector<T, Alloc>& items) {
        const ductile_container data = detail::container_of(items);
        detail::checked(ductile_track_items_in(name.c_str(), &data, sizeof(T), nullptr, nullptr));
    }
    /// `owner(item, size)` gives the rank that is to have the item.
    template <class T, class Alloc, class Owner>
    void track_items(const std::string& name, std::vector<T, Alloc>& items, Owner owner) {
        auto kept = std::make_shared<Owner>(std::move(owner));
        const ductile_container data = detail::container_of(items);
        const ductile_owner ask = [](void* context, const void* item, int size) -> int {
            return (*static_cast<Owner*>(context))(*static_cast<const T*>(item), size);
        };
        detail::checked(ductile_track_items_in(name.c_str(), &data, sizeof(T), ask, kept.get()));
        callbacks_[name] = kept;
    }

    void track_packed(const std::string& name, std::function<void(Packer&)> pack,
                      std::function<void(std::string_view parcel)> unpack) {
        using Both = std::pair<decltype(pack), decltype(unpack)>;
        auto kept = std::make_shared<Both>(std::move(pack), std::move(unpack));
        ductile_packing packing{};
        packing.context = kept.get();
        packing.pack = [](void* context, ductile_packer* handle, int new_rank, int new_size) {
            Packer packer(handle, new_rank, new_size);
            static_cast<Both*>(context)->first(packer);
            return 0;
        };
        packing.unpack = [](void* context, const void* data, size_t bytes) {
            static_cast<Both*>(context)->second({static_cast<const char*>(data), bytes});
            return 0;
        };
        detail::checked(ductile_track_packed(name.c_str(), &packing));
        callbacks_[name] = kept;
    }

    // NOLINTBEGIN(readability-convert-member-functions-to-static): they are valid only while the job lives
    /// The vectors of `name` must have ductile::Allocator.
    void declare_constant(const std::string& name) { detail::checked(ductile_declare_constant(name.c_str())); }
    void rebalance() { detail::checked(ductile_rebalance()); }

    /// What `rank` holds of a block, a partition or ragged rows.
    Range block_of(const std::string& name, int rank = this_rank) const {
        ductile_block block{};
        detail::checked(ductile_block_of(name.c_str(), rank, &block));
        return {block.first, block.count};
    }
    ductile_grid grid_of(const std::string& name, int rank = this_rank) const {
        ductile_grid grid{};
        detail::checked(ductile_grid_of(name.c_str(), rank, &grid));
        return grid;
    }
    ductile_matrix matrix_of(const std::string& name, int rank = this_rank) const {
        ductile_matrix matrix{};
        detail::checked(ductile_matrix_of(name.c_str(), rank, &matrix));
        return matrix;
    }
    int rank_of(const std::string& name, int64_t item) const {
        return detail::checked(ductile_rank_of(name.c_str(), item));
    }
    // NOLINTEND(readability-convert-member-functions-to-static)

protected:
    Tracker() = default;

private:
    template <class Result, class... Arguments>
    static Result call(void* function, Arguments... arguments) {
        return (*static_cast<std::function<Result(Arguments...)>*>(function))(arguments...);
    }

    std::map<std::string, std::shared_ptr<void>> callbacks_;
};

}  // namespace ductile

#endif
