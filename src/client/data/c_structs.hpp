#pragma once

// The structs of <ductile/data.h> that describe a rank's share of an array.

#include <ductile/data.h>

#include <iterator>

#include "client/data/object.hpp"

namespace ductile::client {

/// Fills in one of them, as far as it has the fields.
template <class Header>
void fill_header(Header& header, const layout::Share& share) {
    if constexpr (requires { header.coords; }) {
        for (size_t axis = 0; axis < std::size(header.coords); ++axis) {
            if constexpr (requires { header.first; }) header.first[axis] = share.ranges.at(axis).first;
            header.count[axis] = share.ranges.at(axis).count;
            header.ranks[axis] = share.parts.at(axis);
            header.coords[axis] = share.coords.at(axis);
        }
    } else {
        header.first = share.ranges[0].first;
        header.count = share.ranges[0].count;
    }
}

/// Each notes how many bytes the struct claims to hold. Its fields may have any values.
Binding header_binding(ductile_block& block, const ArrayShape& shape);
Binding header_binding(ductile_grid& grid, const ArrayShape& shape);
Binding header_binding(ductile_matrix& matrix, const ArrayShape& shape);
Binding header_binding(ductile_ragged& rows, const ArrayShape& shape);

}  // namespace ductile::client
