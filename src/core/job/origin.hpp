#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "model/ids.hpp"

namespace ductile::core {

/// A job of its own `ductile run`.
struct Submitted {};

/// Where a job stands that a program has asked for. It is never resized, and of its client it uses only the output.
struct Lineage {
    JobId parent = 0;
    JobId root = 0;            ///< The job of the `ductile run` that they all share.
    int snapshots_before = 0;  ///< The number of the last that the root had begun when it spawned this line.
};

/// For each group, the most ranks on those of its nodes that have a limit.
using NodeLimits = std::vector<std::map<std::string, int>>;

/// The world of an MPI_Comm_spawn.
struct SpawnOrigin {
    Lineage lineage;
    bool uses_pmix = false;
    std::map<std::string, std::string> values;
    NodeLimits limits;
    std::vector<std::string> submit_arguments;
    /// From the answer to its parents until its end. Before that, its failure is the spawn's.
    bool is_answered = false;
};

/// Slots that a member of the parent holds for a later spawn.
struct Reservation {
    Lineage lineage;
    MemberId member = 0;
    int number = 0;
    enum class Step { asked, granted, given_up } step = Step::asked;
};

using Origin = std::variant<Submitted, SpawnOrigin, Reservation>;

}  // namespace ductile::core
