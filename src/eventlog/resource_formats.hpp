#pragma once

// The forms in which a job's resource map is written. They are promises: docs/reference/shape.md has them.

#include <array>
#include <string>

#include "model/resource_map.hpp"

namespace ductile {

enum class MapFormat {
    jsdl,
    json,
    hostfile,     ///< `HOST slots=N`, as Open MPI reads it.
    machinefile,  ///< `HOST:N`, as Hydra reads it.
};
constexpr auto enum_names(MapFormat /*tag*/) { return std::array{"jsdl", "json", "hostfile", "machinefile"}; }

std::string format_map(const ResourceMap& map, MapFormat format);
/// Reads the JSON form. Throws Error.
ResourceMap parse_map(const std::string& text);

}  // namespace ductile
