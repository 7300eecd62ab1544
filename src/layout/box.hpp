#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ductile::layout {

constexpr int max_box_dims = 8;
/// Of an index or a length, either way. It leaves room for their sums.
constexpr int64_t max_index = int64_t{1} << 60;

using Cell = std::array<int64_t, max_box_dims>;

/// The cells from `first` up to, but without, `end`.
struct Box {
    int dims = 0;
    Cell first{};
    Cell end{};

    bool operator==(const Box&) const = default;
    int64_t length(int axis) const { return end.at(axis) - first.at(axis); }
    bool is_empty() const;
    /// For a box that some array holds; the count of another may overflow.
    int64_t cells() const;
};

Box intersection(const Box& one, const Box& other);
/// The least box around both, neither of which is empty.
Box hull(const Box& one, const Box& other);
/// Appends disjoint boxes that make up `whole` without `part`, which lies inside it.
void subtract(Box whole, const Box& part, std::vector<Box>& rest);

/// "(3, -1)"
std::string spell_cell(const Cell& cell, int dims);
/// "(0..7, -1..4)", with both ends included.
std::string spell(const Box& box);

}  // namespace ductile::layout
