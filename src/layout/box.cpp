#include "layout/box.hpp"

#include <algorithm>

namespace ductile::layout {

bool Box::is_empty() const {
    for (int axis = 0; axis < dims; ++axis) {
        if (length(axis) <= 0) return true;
    }
    return false;
}

int64_t Box::cells() const {
    if (is_empty()) return 0;
    int64_t product = 1;
    for (int axis = 0; axis < dims; ++axis) product *= length(axis);
    return product;
}

Box intersection(const Box& one, const Box& other) {
    Box common{.dims = one.dims};
    for (int axis = 0; axis < one.dims; ++axis) {
        common.first.at(axis) = std::max(one.first.at(axis), other.first.at(axis));
        common.end.at(axis) = std::min(one.end.at(axis), other.end.at(axis));
    }
    return common;
}

Box hull(const Box& one, const Box& other) {
    Box both{.dims = one.dims};
    for (int axis = 0; axis < one.dims; ++axis) {
        both.first.at(axis) = std::min(one.first.at(axis), other.first.at(axis));
        both.end.at(axis) = std::max(one.end.at(axis), other.end.at(axis));
    }
    return both;
}

void subtract(Box whole, const Box& part, std::vector<Box>& rest) {
    for (int axis = 0; axis < whole.dims; ++axis) {
        if (whole.first.at(axis) < part.first.at(axis)) rest.emplace_back(whole).end.at(axis) = part.first.at(axis);
        if (whole.end.at(axis) > part.end.at(axis)) rest.emplace_back(whole).first.at(axis) = part.end.at(axis);
        whole.first.at(axis) = part.first.at(axis);
        whole.end.at(axis) = part.end.at(axis);
    }
}

std::string spell_cell(const Cell& cell, int dims) {
    std::string text;
    for (int axis = 0; axis < dims; ++axis) text += (axis == 0 ? "(" : ", ") + std::to_string(cell.at(axis));
    return text + ')';
}

std::string spell(const Box& box) {
    std::string text;
    for (int axis = 0; axis < box.dims; ++axis) {
        text += (axis == 0 ? "(" : ", ") + std::to_string(box.first.at(axis));
        if (box.length(axis) != 1) text += ".." + std::to_string(box.end.at(axis) - 1);
    }
    return text + ')';
}

}  // namespace ductile::layout
