#pragma once

#include <string>
#include <vector>

#include "core/spawn/connections.hpp"

namespace ductile::core {

/// The jobs that share one `ductile run`: the one that it submitted, which is their root, and all that programs ask
/// for.
class Families {
public:
    Families(Context& context, Jobs& jobs, JobId& last_job, Connections& connections)
        : context_(context), jobs_(jobs), last_job_(last_job), connections_(connections) {}

    Lineage lineage_below(const Job& parent) const;
    /// A job that waits for slots. Throws InputError.
    Job& add_child(const Job& parent, std::vector<GroupSpec> groups, Origin origin);
    /// Throws Error when the parent and its ancestors, who wait for them, leave too few slots.
    void check_room(const Job& parent, int slots, const std::vector<std::string>& nodes) const;

    /// Comes before failures spread along connections.
    void review_recoveries();
    /// Passes cancellations down and failures up.
    void review();

private:
    Context& context_;
    Jobs& jobs_;
    JobId& last_job_;
    Connections& connections_;
};

}  // namespace ductile::core
