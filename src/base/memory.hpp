#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>
#include "base/record.hpp"

namespace ductile {

/// How many more bytes can be had, and what sets that limit.
struct Headroom {
    int64_t bytes = INT64_MAX;
    std::string limit;  ///< "the node's available memory"
};

/// Under the process's own limits on its address space and its data.
Headroom process_headroom(pid_t pid);
/// Of this machine, swap included, and of the caller's control groups. File caches count as free. `root` is where
/// /proc and /sys are.
Headroom node_headroom(const std::string& root = "");

/// For people: `512 bytes`, `3.5 MiB`.
std::string format_bytes(int64_t bytes);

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
