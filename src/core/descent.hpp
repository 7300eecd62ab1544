#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/ids.hpp"

namespace ductile::core {

/// What sets apart a job that a program has asked for: the world of an MPI_Comm_spawn, or slots that are held for one.
/// It is never resized, and of its client it uses only the output.
struct Descent {
    JobId parent = 0;
    JobId root = 0;            ///< The job of the `ductile run` that they all share.
    int snapshots_before = 0;  ///< The number of the last that the root had begun when it spawned this line.
    bool is_reservation = false;
    bool uses_pmix = false;
    std::map<std::string, std::string> values;
    /// For each group, the most ranks on those of its nodes that have a limit.
    std::vector<std::map<std::string, int>> limits;
    std::vector<std::string> submit_arguments;
};

}  // namespace ductile::core
