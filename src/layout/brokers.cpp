#include "layout/brokers.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "layout/pieces.hpp"

namespace ductile::layout {

BrokerGrid::BrokerGrid(const Box& bounds, const Cell& usual, int ranks) : bounds_(bounds) {
    for (int axis = 0; axis < bounds.dims; ++axis) {
        bins_.at(axis) = 1;
        widths_.at(axis) = std::max<int64_t>(bounds.length(axis), 1);
    }
    const auto boxes_along = [&](int axis) { return widths_.at(axis) / std::max<int64_t>(usual.at(axis), 1); };
    for (int64_t brokers = 2; brokers <= ranks; brokers *= 2) {
        int widest = 0;
        for (int axis = 1; axis < bounds.dims; ++axis) {
            if (boxes_along(axis) > boxes_along(widest)) widest = axis;
        }
        if (boxes_along(widest) < 2) break;
        bins_.at(widest) *= 2;
        widths_.at(widest) = (widths_.at(widest) + 1) / 2;
    }
}

std::vector<std::pair<int, Box>> BrokerGrid::parts_of(const Box& box) const {
    const Box inside = intersection(box, bounds_);
    if (inside.is_empty()) return {};
    Piece touched{{.dims = box.dims}};
    for (int axis = 0; axis < box.dims; ++axis) {
        touched.box.first.at(axis) = (inside.first.at(axis) - bounds_.first.at(axis)) / widths_.at(axis);
        touched.box.end.at(axis) = (inside.end.at(axis) - 1 - bounds_.first.at(axis)) / widths_.at(axis) + 1;
    }
    std::vector<std::pair<int, Box>> parts;
    for (int64_t position = 0; position < touched.box.cells(); ++position) {
        const Cell coords = touched.cell_at(position);
        Box bin{.dims = box.dims};
        int64_t broker = 0;
        for (int axis = 0; axis < box.dims; ++axis) {
            bin.first.at(axis) = bounds_.first.at(axis) + coords.at(axis) * widths_.at(axis);
            bin.end.at(axis) = bin.first.at(axis) + widths_.at(axis);
            broker = broker * bins_.at(axis) + coords.at(axis);
        }
        parts.emplace_back(static_cast<int>(broker), intersection(inside, bin));
    }
    return parts;
}

BoxTree::BoxTree(const std::vector<Box>& boxes) {
    std::vector<size_t> indices(boxes.size());
    std::iota(indices.begin(), indices.end(), 0);
    nodes_.reserve(2 * boxes.size());
    if (!boxes.empty()) build(boxes, indices.begin(), indices.end());
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the number of boxes
void BoxTree::build(const std::vector<Box>& boxes, Indices begin, Indices end) {
    const size_t self = nodes_.size();
    Node node{boxes[*begin], *std::min_element(begin, end)};
    Cell last_first = node.bounds.first;
    for (auto index = begin; index != end; ++index) {
        node.bounds = hull(node.bounds, boxes[*index]);
        std::ranges::transform(last_first, boxes[*index].first, last_first.begin(),
                               [](int64_t one, int64_t other) { return std::max(one, other); });
    }
    nodes_.push_back(node);
    if (end - begin == 1) return;

    const auto spread = [&](int axis) { return last_first.at(axis) - node.bounds.first.at(axis); };
    int widest = 0;
    for (int axis = 1; axis < node.bounds.dims; ++axis) {
        if (spread(axis) > spread(widest)) widest = axis;
    }
    // Boxes that start alike go by their other axes, so that a layer of tiles is parted along a line.
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, [&](size_t one, size_t other) {
        return std::tie(boxes[one].first.at(widest), boxes[one].first, one) <
               std::tie(boxes[other].first.at(widest), boxes[other].first, other);
    });
    build(boxes, begin, middle);
    nodes_[self].second = nodes_.size();
    build(boxes, middle, end);
}

std::vector<Box> BoxTree::cover(const Box& wanted, const Found& found, size_t limit) const {
    if (nodes_.empty()) return {wanted};
    std::vector<Box> missing;
    descend(0, wanted, found, limit, missing);
    return missing;
}

// NOLINTNEXTLINE(misc-no-recursion): as `build`
void BoxTree::descend(size_t node, const Box& wanted, const Found& found, size_t limit,
                      std::vector<Box>& missing) const {
    const Node& here = nodes_[node];
    const Box inside = intersection(wanted, here.bounds);
    if (here.lowest >= limit || inside.is_empty()) return missing.push_back(wanted);
    subtract(wanted, inside, missing);
    if (here.second == 0) return found(here.lowest, inside);
    std::vector<Box> rest;
    descend(node + 1, inside, found, limit, rest);
    for (const Box& box : rest) descend(here.second, box, found, limit, missing);
}

}  // namespace ductile::layout
