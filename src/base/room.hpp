#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/record.hpp"

namespace ductile {

/// The memory that a node has for a resize, as its agent found it. The old ranks judge by it whether the data would fit
/// where they cannot look for themselves.
struct Room {
    std::string node;
    std::vector<int> members;  ///< The old and new ones there, by the ids that the program knows.
    int64_t node_bytes = INT64_MAX;
    std::string node_limit;             ///< What sets it, in words.
    int64_t process_bytes = INT64_MAX;  ///< The least that any of its new processes may still take.
    std::string process_limit;
    DUCTILE_RECORD("room", node, members, node_bytes, node_limit, process_bytes, process_limit)
};

}  // namespace ductile
