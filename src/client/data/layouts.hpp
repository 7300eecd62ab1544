#pragma once

// The objects of each layout, empty and only held. A partition outlives the arrays that follow it.

#include <memory>

#include "client/data/object.hpp"
#include "client/data/partition.hpp"

namespace ductile::client {

/// Values and lists.
std::unique_ptr<Object> make_replicated(ArrayShape shape);
/// Blocks, grids and matrices. `partition` may be null.
std::unique_ptr<Object> make_array(ArrayShape shape, const Partition* partition);
std::unique_ptr<Object> make_ragged(ArrayShape shape, const Partition& partition);
/// Balanced or routed.
std::unique_ptr<Object> make_items(ArrayShape shape);
std::unique_ptr<Object> make_packed(ArrayShape shape);

/// ductile_pack.
void add_parcel(ductile_packer& packer, int to, std::span<const std::byte> parcel);

}  // namespace ductile::client
