#include "client/data/c_structs.hpp"

#include "client/data/heap.hpp"

namespace ductile::client {
namespace {

/// 0 where the count makes no sense.
int64_t times(int64_t bytes, int64_t count, int64_t more = 0) {
    int64_t product = 0;
    if (count < 0 || __builtin_add_overflow(count, more, &count) || __builtin_mul_overflow(bytes, count, &product))
        return 0;
    return product;
}

template <class Header>
Binding binding_of(Header& header, Claim claim) {
    return {.data = malloc_buffer(&header.data, claim),
            .report = [&header](const layout::Share& share) { fill_header(header, share); }};
}

}  // namespace

Binding header_binding(ductile_block& block, const ArrayShape& shape) {
    return binding_of(block, {times(shape.item_bytes, block.count)});
}

Binding header_binding(ductile_grid& grid, const ArrayShape& shape) {
    int64_t bytes = shape.item_bytes;
    for (size_t axis = 0; axis < shape.ghost.size(); ++axis) {
        bytes = grid.count[axis] == 0 ? 0 : times(bytes, grid.count[axis], 2 * shape.ghost[axis]);
    }
    return binding_of(grid, {bytes});
}

Binding header_binding(ductile_matrix& matrix, const ArrayShape& shape) {
    return binding_of(matrix, {times(times(shape.item_bytes, matrix.count[0]), matrix.count[1])});
}

Binding header_binding(ductile_ragged& rows, const ArrayShape& shape) {
    Claim offsets{times(sizeof(int64_t), rows.count, 1)};
    Claim values;
    if (heap::fits(heap::live_bytes(rows.offsets), offsets.bytes) && rows.offsets[0] == 0) {
        values.bytes = times(shape.item_bytes, rows.offsets[rows.count]);
        offsets.is_proven = values.is_proven = values.bytes > 0 && heap::live_bytes(rows.data) >= values.bytes;
    }
    Binding binding = binding_of(rows, values);
    binding.offsets = malloc_buffer(&rows.offsets, offsets);
    return binding;
}

}  // namespace ductile::client
