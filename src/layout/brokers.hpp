#pragma once

// Who has which cells, where every rank has chosen its own boxes. No rank learns all of them: the space is cut into
// bins, each with one rank as its broker, which hears of the boxes that touch its bin and pairs them.

#include <functional>
#include <utility>

#include "layout/box.hpp"

namespace ductile::layout {

class BrokerGrid {
public:
    /// Bins are shaped like the `usual` box that was put, so that such a box touches few of them.
    BrokerGrid(const Box& bounds, const Cell& usual, int ranks);

    /// Each broker whose bin `box` touches, with the part that lies in it.
    std::vector<std::pair<int, Box>> parts_of(const Box& box) const;

private:
    Box bounds_;
    Cell bins_{};
    Cell widths_{};
};

/// Finds, among many boxes, those that hold the cells of another.
class BoxTree {
public:
    using Found = std::function<void(size_t index, const Box& part)>;

    /// None of them is empty.
    explicit BoxTree(const std::vector<Box>& boxes);

    /// Calls `found` for disjoint parts of `wanted`, each inside the box of that index, which is below `limit`. Gives
    /// the parts that no such box has.
    std::vector<Box> cover(const Box& wanted, const Found& found, size_t limit = SIZE_MAX) const;

private:
    /// Its first child follows it at once. A leaf is one of the boxes.
    struct Node {
        Box bounds;
        size_t lowest = 0;  ///< Of the indices below it.
        size_t second = 0;  ///< Its other child; 0 in a leaf.
    };
    using Indices = std::vector<size_t>::iterator;

    void build(const std::vector<Box>& boxes, Indices begin, Indices end);
    void descend(size_t node, const Box& wanted, const Found& found, size_t limit, std::vector<Box>& missing) const;

    std::vector<Node> nodes_;
};

}  // namespace ductile::layout
