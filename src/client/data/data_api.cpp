// The entry points of <ductile/data.h> and <ductile/containers.h>.

#include <ductile/containers.h>
#include <ductile/data.h>

#include "client/api/api_guard.hpp"
#include "client/data/c_structs.hpp"
#include "client/data/layouts.hpp"
#include "client/data/process_data.hpp"
#include "client/data/shared_memory.hpp"

using namespace ductile;          // NOLINT(google-build-using-namespace): C names lie outside all namespaces
using namespace ductile::client;  // NOLINT(google-build-using-namespace)

namespace {

struct Request {
    ArrayShape shape;
    Binding binding;
};

template <class Describe>
int track(const char* function, const char* name, Describe describe) {
    return guarded(function, [&] {
        const std::string key = name_from(name);
        concerning(key, [&] {
            Request request = describe();
            track_data(key, request.shape, std::move(request.binding));
        });
    });
}

ArrayShape block_shape(int64_t total, size_t item_bytes) { return {Layout::block, byte_count(item_bytes), {total}}; }

ArrayShape shape_on(const char* partition, Layout layout, size_t item_bytes) {
    return {.layout = layout, .item_bytes = byte_count(item_bytes), .qualifier = name_from(partition, "partition")};
}

template <class Number>
std::vector<int64_t> first_of(const Number* numbers, int count) {
    return {numbers, numbers + count};
}

ArrayShape grid_shape(const ductile_grid_shape* shape, size_t cell_bytes) {
    const int dims = given(shape, "shape").dims;
    if (dims < 1 || dims > layout::max_dims)
        throw InputError("dims is " + std::to_string(dims) + ", but must be 1 to 3");
    return {.layout = Layout::grid,
            .item_bytes = byte_count(cell_bytes),
            .extent = first_of(shape->extent, dims),
            .ghost = first_of(shape->ghost, dims),
            .max_ranks = first_of(shape->max_ranks, dims),
            .column_major = shape->column_major != 0};
}

ArrayShape matrix_shape(const ductile_matrix_shape* shape, size_t item_bytes) {
    return {.layout = Layout::matrix,
            .item_bytes = byte_count(item_bytes),
            .extent = first_of(given(shape, "shape").extent, 2),
            .block = first_of(shape->block, 2),
            .max_ranks = first_of(shape->max_ranks, 2),
            .column_major = true};
}

Request items_request(Binding binding, size_t item_bytes, ductile_owner owner, void* context) {
    binding.owner = owner;
    binding.owner_context = context;
    return {{owner != nullptr ? Layout::routed_items : Layout::balanced_items, byte_count(item_bytes)},
            std::move(binding)};
}

template <class Header>
Request header_request(ArrayShape shape, Header* header, const char* argument) {
    Binding binding = header_binding(given(header, argument), shape);
    return {std::move(shape), std::move(binding)};
}

Binding list_binding(ductile_list* list, size_t item_bytes) {
    return {.data = list_buffer(given(list, "list"), byte_count(item_bytes))};
}

Binding container_binding(const ductile_container* data) { return {.data = container_buffer(given(data, "data"))}; }

/// `kind` is a block for all that has a range of items.
layout::Distribution distribution_of(const char* name, Layout kind) {
    const Registry& registry = placed_data();
    const Object& object = registry.at(name_from(name));
    const ArrayShape& shape = object.shape();
    const bool has_range = shape.is_partition() || shape.layout == Layout::ragged;
    if ((has_range ? Layout::block : shape.layout) != kind) {
        throw InputError('"' + std::string(name) + "\" is " + shape.describe() + ", not " + std::string(name_of(kind)));
    }
    return object.distribution(registry.place().size).value();
}

template <class Header>
int share_of(const char* function, const char* name, Layout kind, int rank, Header* header) {
    return guarded(function, [&] {
        const Place place = placed_data().place();
        if (rank < DUCTILE_THIS_RANK || rank >= place.size) {
            throw InputError("rank is " + std::to_string(rank) + ", but the group has the ranks 0 to " +
                             std::to_string(place.size - 1));
        }
        const layout::Share share = distribution_of(name, kind).share(rank == DUCTILE_THIS_RANK ? place.rank : rank);
        fill_header(given(header, "the result") = {}, share);
    });
}

}  // namespace

int ductile_untrack(const char* name) {
    return guarded(__func__, [&] { untrack_data(name_from(name)); });
}

int ductile_track_replicated(const char* name, void* data, size_t bytes) {
    return track(__func__, name, [&] {
        if (bytes > 0) require_argument(data, "data");
        const int64_t size = byte_count(bytes, 0);
        return Request{{Layout::replicated, size}, {.data = fixed_buffer(data, size)}};
    });
}

int ductile_track_block(const char* name, ductile_block* block, int64_t total, size_t item_bytes) {
    return track(__func__, name, [&] { return header_request(block_shape(total, item_bytes), block, "block"); });
}

int ductile_track_block_in(const char* name, const ductile_container* data, int64_t total, size_t item_bytes) {
    return track(__func__, name, [&] { return Request{block_shape(total, item_bytes), container_binding(data)}; });
}

int ductile_track_partition(const char* name, int64_t total, const ductile_split* split) {
    return track(__func__, name, [&] {
        const ductile_split rule = split != nullptr ? *split : ductile_split{};
        if (rule.weight != nullptr && rule.first != nullptr) throw InputError("set `weight` or `first`, not both");
        Layout layout = Layout::even_partition;
        if (rule.weight != nullptr) layout = Layout::weighted_partition;
        if (rule.first != nullptr) layout = Layout::chosen_partition;
        return Request{{.layout = layout, .extent = {total}}, {.split = rule}};
    });
}

int ductile_track_block_on(const char* name, ductile_block* block, const char* partition, size_t item_bytes) {
    return track(__func__, name,
                 [&] { return header_request(shape_on(partition, Layout::block, item_bytes), block, "block"); });
}

int ductile_track_block_on_in(const char* name, const ductile_container* data, const char* partition,
                              size_t item_bytes) {
    return track(__func__, name, [&] {
        return Request{shape_on(partition, Layout::block, item_bytes), container_binding(data)};
    });
}

int ductile_track_ragged(const char* name, ductile_ragged* rows, const char* partition, size_t value_bytes) {
    return track(__func__, name,
                 [&] { return header_request(shape_on(partition, Layout::ragged, value_bytes), rows, "rows"); });
}

int ductile_track_ragged_in(const char* name, const ductile_container* data, const ductile_container* offsets,
                            const char* partition, size_t value_bytes) {
    return track(__func__, name, [&] {
        Binding binding = container_binding(data);
        binding.offsets = container_buffer(given(offsets, "offsets"));
        if (offsets->object == data->object) throw InputError("the values and the offsets are the same object");
        return Request{shape_on(partition, Layout::ragged, value_bytes), std::move(binding)};
    });
}

int ductile_track_grid(const char* name, ductile_grid* grid, const ductile_grid_shape* shape, size_t cell_bytes) {
    return track(__func__, name, [&] { return header_request(grid_shape(shape, cell_bytes), grid, "grid"); });
}

int ductile_track_grid_in(const char* name, const ductile_container* data, const ductile_grid_shape* shape,
                          size_t cell_bytes) {
    return track(__func__, name, [&] { return Request{grid_shape(shape, cell_bytes), container_binding(data)}; });
}

int ductile_track_matrix(const char* name, ductile_matrix* matrix, const ductile_matrix_shape* shape,
                         size_t item_bytes) {
    return track(__func__, name, [&] { return header_request(matrix_shape(shape, item_bytes), matrix, "matrix"); });
}

int ductile_track_matrix_in(const char* name, const ductile_container* data, const ductile_matrix_shape* shape,
                            size_t item_bytes) {
    return track(__func__, name, [&] { return Request{matrix_shape(shape, item_bytes), container_binding(data)}; });
}

int ductile_track_replicated_list(const char* name, ductile_list* list, size_t item_bytes) {
    return track(__func__, name, [&] {
        return Request{{Layout::replicated_list, byte_count(item_bytes)}, list_binding(list, item_bytes)};
    });
}

int ductile_track_replicated_list_in(const char* name, const ductile_container* data, size_t item_bytes) {
    return track(__func__, name, [&] {
        return Request{{Layout::replicated_list, byte_count(item_bytes)}, container_binding(data)};
    });
}

int ductile_track_items(const char* name, ductile_list* items, size_t item_bytes, ductile_owner owner, void* context) {
    return track(__func__, name,
                 [&] { return items_request(list_binding(items, item_bytes), item_bytes, owner, context); });
}

int ductile_track_items_in(const char* name, const ductile_container* data, size_t item_bytes, ductile_owner owner,
                           void* context) {
    return track(__func__, name, [&] { return items_request(container_binding(data), item_bytes, owner, context); });
}

int ductile_track_packed(const char* name, const ductile_packing* packing) {
    return track(__func__, name, [&] {
        if (given(packing, "packing").pack == nullptr || packing->unpack == nullptr) {
            throw InputError("it needs both `pack` and `unpack`");
        }
        return Request{{Layout::packed}, {.packing = *packing}};
    });
}

int ductile_pack(ductile_packer* packer, int to, const void* data, size_t bytes) {
    return guarded(__func__, [&] {
        if (byte_count(bytes, 0) > 0) require_argument(data, "data");
        add_parcel(given(packer, "packer"), to, {static_cast<const std::byte*>(data), bytes});
    });
}

void* ductile_alloc(size_t bytes) {
    try {
        return bytes == 0 ? nullptr : shared_memory::allocate(bytes);
    } catch (const std::exception&) {
        return nullptr;
    }
}

void ductile_free(void* data) { shared_memory::free(data); }

int ductile_declare_constant(const char* name) {
    return guarded(__func__, [&] { declare_constant(name_from(name)); });
}

int ductile_rebalance() { return guarded(__func__, rebalance_data); }

int ductile_block_of(const char* name, int rank, ductile_block* block) {
    return share_of(__func__, name, Layout::block, rank, block);
}

int ductile_grid_of(const char* name, int rank, ductile_grid* grid) {
    return share_of(__func__, name, Layout::grid, rank, grid);
}

int ductile_matrix_of(const char* name, int rank, ductile_matrix* matrix) {
    return share_of(__func__, name, Layout::matrix, rank, matrix);
}

int ductile_rank_of(const char* name, int64_t item) {
    return guarded(__func__, [&] {
        const layout::Axis axis = distribution_of(name, Layout::block).axes[0];
        if (item >= 0 && item < axis.extent()) return axis.owner(item);
        throw InputError("item is " + std::to_string(item) + ", but \"" + name + "\" has " +
                         std::to_string(axis.extent()));
    });
}
