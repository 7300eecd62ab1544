#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "layout/box.hpp"
#include "snapshot/verifying.hpp"

namespace ductile::verify {

/// What one rank has of a name.
struct Part {
    const snapshot::SampledName* name = nullptr;
    std::string_view data;
    std::string_view offsets;
};

/// All of one name, in a form that does not depend on how it was split: by global index, each cell once, and without
/// ghost cells.
struct Array {
    enum class Kind { replicated, indexed, unordered, packed };
    /// Cells that are neighbours along the fastest axis.
    struct Stretch {
        layout::Cell first{};  ///< With the slowest axis first.
        int64_t count = 0;
        bool operator==(const Stretch&) const = default;
    };

    Kind kind = Kind::replicated;
    size_t item_bytes = 1;
    std::string type;   ///< Such as "float64", where the language tells.
    std::string bytes;  ///< Of a replicated value, rank 0's.
    int dims = 0;
    bool column_major = false;
    std::vector<Stretch> stretches;  ///< Which cells `bytes` has.
    bool is_saved = false;
    bool is_constant = false;
    std::vector<std::string> copies;  ///< Of a replicated value, those of the ranks from 1 on.

    /// "(3, 17)" or "byte 8".
    std::string spell_place(size_t offset) const;
};

/// `parts` are those of a group's ranks, in order, and have one shape. Throws Error for an index that is garbled.
Array assemble(const std::vector<Part>& parts);
/// A hash of which rank has what, and in which order.
size_t placement_of(const std::vector<Part>& parts);

}  // namespace ductile::verify
