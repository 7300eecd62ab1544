#pragma once

#include <string>

#include "model/shape.hpp"

namespace ductile {

/// What a job asks of its nodes, for people: "2 nodes, 4 CPUs per node, 8.0 GiB per node". Empty for nothing.
std::string describe_shape(const Shape& shape, int tile);

}  // namespace ductile
