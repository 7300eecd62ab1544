#pragma once

#include <string>
#include <vector>

#include "core/nodes.hpp"
#include "model/queue_messages.hpp"

namespace ductile::core {

/// Gives back the nodes of the coordinator's own batch job that its job has shrunk off, or says why it cannot.
/// A shared pool keeps them, for the jobs to come.
class OwnAllocation {
public:
    OwnAllocation(Context& context, Jobs& jobs, Nodes& nodes)
        : context_(context), jobs_(jobs), nodes_(nodes), held_(context.settings().queue.allocation_hosts) {}

    /// `surplus` counts the free slots that no job wants.
    void review(int surplus);
    void receive(const ShrinkAnswered& answer);
    /// Nodes are out of the pool, and may come back.
    bool is_shrinking() const { return !leaving_.empty(); }

private:
    void say_kept(const std::vector<std::string>& hosts, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    Nodes& nodes_;
    std::vector<std::string> held_;
    NodeNames occupied_;  ///< Those that have had ranks since they were last found empty.
    std::vector<Host> leaving_;
    std::optional<Time> shrink_at_;

    DUCTILE_KEEPS(held_, occupied_, leaving_, shrink_at_)
};

}  // namespace ductile::core
