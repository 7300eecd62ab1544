#pragma once

#include <ductile/arrays.h>
#include <ductile/saving.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ductile::client {

/// Cells of an array with any strides and any number of dimensions, seen as a box or as a list of items. The
/// constructors throw InputError.
class StridedCells {
public:
    StridedCells(const ductile_array& array, const ductile_placement& placement);
    StridedCells(const ductile_array& array, int64_t ids);

    /// Whether `box` describes the program's memory at `data`. If not, it describes what `gather` gives.
    bool is_direct() const { return is_direct_; }
    std::byte* data() const { return data_; }
    const ductile_box& box() const { return box_; }
    /// Of an element in a box, and of an item in a list.
    size_t cell_bytes() const { return cell_bytes_; }
    /// With the bounds of folded dimensions, on which puts and gets must agree too.
    const std::string& type() const { return type_; }
    size_t bytes() const;
    /// As in a broadcast view, which cannot be filled.
    bool repeats_elements() const;

    void gather(std::byte* packed) const;
    void scatter(const std::byte* packed) const;

private:
    struct Dimension {
        int64_t first, count, stride;
    };

    explicit StridedCells(const ductile_array& array);
    void place(const ductile_placement& placement);
    void fold(const ductile_numbers& split);
    void add_to_box(const Dimension& dimension);
    void find_stored_box();
    template <class Copy>
    void for_each_run(Copy copy) const;

    std::byte* data_;
    size_t element_bytes_;
    size_t cell_bytes_;
    std::string type_;
    std::vector<Dimension> dimensions_;  // Once it is constructed, the fastest of the packed form comes first.
    ductile_box box_{};
    bool is_direct_ = false;
};

}  // namespace ductile::client
