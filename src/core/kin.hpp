#pragma once

#include <string>

#include "core/meetings.hpp"
#include "core/name_service.hpp"
#include "core/offspring.hpp"

namespace ductile::core {

/// All that jobs have to do with each other through MPI: the coordinator's side of model/spawn_messages.hpp.
class Kin {
public:
    Kin(Context& context, Jobs& jobs, JobId& last_job, Nodes& nodes)
        : context_(context), jobs_(jobs), offspring_(context, jobs, last_job, nodes, connections_) {}

    /// False for a message that is not one of these.
    bool receive(const std::string& node, const Packet& packet);
    /// Must see each job that has ended before that job is forgotten.
    void review();

private:
    std::string tie_of(const Job& job) const;

    Context& context_;
    Jobs& jobs_;
    Connections connections_{jobs_};
    Offspring offspring_;
    NameService names_{context_, jobs_, connections_};
    Meetings meetings_{context_, jobs_, connections_};

    DUCTILE_KEEPS(connections_, offspring_, names_, meetings_)
};

}  // namespace ductile::core
