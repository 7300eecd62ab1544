#pragma once

#include <array>

#include "base/record.hpp"

namespace ductile::link {

/// Names one agreement of a job's ranks on a call of ductile_should_resize.
struct Round {
    enum class Purpose { resize, snapshot };
    friend constexpr auto enum_names(Purpose /*tag*/) { return std::array{"resize", "snapshot"}; }

    Purpose purpose = Purpose::resize;
    int number = 0;  ///< Rises within a job, for each purpose.
    DUCTILE_RECORD("round", purpose, number)

    static Round of_resize(int number) { return {Purpose::resize, number}; }
    static Round of_snapshot(int number) { return {Purpose::snapshot, number}; }
    bool operator==(const Round&) const = default;
};

/// Who waits at the agreed call.
enum class Arrival {
    first,  ///< One rank of the node.
    node,   ///< All of them.
    job,    ///< All ranks of the job, since they have met in ductile_sync.
};
constexpr auto enum_names(Arrival /*tag*/) { return std::array{"first", "node", "job"}; }

}  // namespace ductile::link
