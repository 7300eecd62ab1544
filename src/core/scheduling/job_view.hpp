#pragma once

#include "core/job/job.hpp"

namespace ductile::core {

/// All that placement may know of a job and its pool, and none of it to change. It lives for one decision.
struct JobView {
    JobView(const Context& context, const Job& job);

    const PoolState& pool;
    const std::set<JobId>& rivals;  ///< The jobs that may keep it off a node, or take the memory there.
    JobId id;
    const JobSpec& spec;
    const Geometry& geometry;
    const JobState& state;
    const NodeNames& avoided;
    const NodeLimits& limits;  ///< Empty unless it is spawned.
};

}  // namespace ductile::core
