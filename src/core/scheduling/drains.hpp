#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/nodes/nodes.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::core {

/// Whether an empty node must stay a little longer, for the sake of a snapshot.
bool needs_node(Context& context, Jobs& jobs, const std::string& node);

/// Nodes on their way out. The planner moves ranks off them; this lets each go once it is empty or its time is up.
class Drains {
public:
    struct Drain {
        std::string cause;
        Time since;
        Time deadline;
        bool forced = false;
        std::vector<LinkId> waiters;
        std::string expulsion;  ///< What they are told, once the node has been expelled.
    };
    using State = std::map<std::string, Drain>;

    Drains(Context& context, Jobs& jobs, Nodes& nodes, State& state)
        : context_(context), jobs_(jobs), nodes_(nodes), drains_(state) {}

    /// Throws InputError for an unknown node.
    void remove(const RemoveNode& request, LinkId link);
    /// If it is not empty in time, it goes all the same if that is `forced`, and otherwise stays.
    Drain& begin(const std::string& node, const std::string& cause, Duration within, bool forced);

    /// When the first of the job's draining nodes has to be empty.
    Time deadline_for(const Job& job) const;
    /// The job has nowhere to go: its nodes stay, as far as that is up to us, unless it suspends itself.
    void give_up_on(const Job& job, const std::string& cause);
    void review();

private:
    NodeNames leaving_nodes_of(const Job& job) const;
    bool loses_all_nodes(const Job& job) const;
    void suspend_stragglers(const std::string& node, const Drain& drain);
    void keep(const std::string& node, const std::string& cause);
    void end(const std::string& node, int status, const std::string& message);
    std::string describe_stragglers(const std::string& node) const;

    Context& context_;
    Jobs& jobs_;
    Nodes& nodes_;
    State& drains_;
};

}  // namespace ductile::core
