#pragma once

#include <string>
#include <vector>

#include "core/nodes/nodes.hpp"
#include "protocol/queue_messages.hpp"

namespace ductile::core {

/// Gives back the nodes of the coordinator's own batch job that its job has shrunk off, or says why it cannot.
/// A shared pool keeps them, for the jobs to come.
class OwnAllocation {
public:
    struct State {
        NodeNames returned;
        NodeNames occupied;  ///< Those that have had ranks since they were last found empty.
        std::vector<Host> leaving;
        std::optional<Time> shrink_at;
    };

    OwnAllocation(Context& context, Jobs& jobs, Nodes& nodes, State& state)
        : context_(context), jobs_(jobs), nodes_(nodes), state_(state) {}

    /// `surplus` counts the free slots that no job wants.
    void review(int surplus);
    void receive(const ShrinkAnswered& answer);
    /// Nodes are out of the pool, and may come back.
    bool is_shrinking() const { return !state_.leaving.empty(); }

private:
    std::vector<std::string> held() const;
    void say_kept(const std::vector<std::string>& hosts, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    Nodes& nodes_;
    State& state_;
};

}  // namespace ductile::core
