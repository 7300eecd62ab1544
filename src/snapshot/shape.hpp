#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/record.hpp"

namespace ductile::snapshot {

/// Partitions come first, since other layouts refer to them. Snapshots store these numbers.
enum class Layout {
    even_partition,
    weighted_partition,
    chosen_partition,
    replicated,
    replicated_list,
    block,
    ragged,
    grid,
    matrix,
    balanced_items,
    routed_items,
    packed,
    saved_boxes,
    saved_ids,
};
constexpr auto enum_names(Layout /*tag*/) {
    return std::array{"an even partition",
                      "a weighted partition",
                      "a partition with chosen boundaries",
                      "a replicated value",
                      "a replicated list",
                      "a block",
                      "ragged rows",
                      "a grid",
                      "a block-cyclic matrix",
                      "balanced items",
                      "items with an owner callback",
                      "packed data",
                      "saved boxes",
                      "saved items with ids"};
}

/// What all ranks of a group must agree on about one name. Fields that a layout has no use for are empty.
struct ArrayShape {
    Layout layout = Layout::replicated;
    int64_t item_bytes = 0;
    std::vector<int64_t> extent;
    std::vector<int64_t> ghost;
    std::vector<int64_t> block;
    std::vector<int64_t> max_ranks;
    bool column_major = false;
    /// The one text that a layout may need, and that snapshots have room for: see `follows` and `cell_type`.
    std::string qualifier;
    DUCTILE_RECORD("shape", layout, item_bytes, extent, ghost, block, max_ranks, column_major, qualifier)

    bool operator==(const ArrayShape&) const = default;
    bool is_partition() const { return layout <= Layout::chosen_partition; }
    bool is_replicated() const { return layout == Layout::replicated || layout == Layout::replicated_list; }
    bool is_saved() const { return layout == Layout::saved_boxes || layout == Layout::saved_ids; }
    /// The name of its partition, or nothing.
    std::string follows() const { return is_saved() ? "" : qualifier; }
    /// Of saved data, such as "float64". Empty where the language does not tell.
    std::string cell_type() const { return is_saved() ? qualifier : ""; }
    /// Whether it takes the program's callbacks to move it.
    bool needs_callbacks() const;
    /// Throws InputError for numbers that make no sense or are too large.
    void validate() const;
    /// "a block of 100 items of 8 bytes"
    std::string describe() const;
};

/// Throws InputError where that many items of that size, in all dimensions together, exceed the limit for one array.
void require_countable(const std::vector<int64_t>& extent, int64_t item_bytes);

}  // namespace ductile::snapshot
