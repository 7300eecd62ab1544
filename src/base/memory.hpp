#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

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

}  // namespace ductile
