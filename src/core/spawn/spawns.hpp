#pragma once

#include <list>
#include <optional>

#include "core/nodes/nodes.hpp"
#include "core/spawn/caller.hpp"
#include "core/spawn/connections.hpp"
#include "core/spawn/families.hpp"
#include "core/spawn/reservations.hpp"

namespace ductile::core {

/// Calls of MPI_Comm_spawn, from the request to the answer. The new world is a job, and waits for slots like any other.
class Spawns {
public:
    struct Spawn {
        Caller caller;
        SpawnRequested request;
        std::optional<int> new_hosts;  ///< The claim on those that are being added.
        std::optional<JobId> child;
        std::optional<Time> deadline;  ///< For MPI_Init.
        bool is_orphaned = false;      ///< Its callers are gone, even if their job has been launched again.
    };
    using State = std::list<Spawn>;

    Spawns(Context& context, Jobs& jobs, Nodes& nodes, Connections& connections, Families& families,
           Reservations& reservations, State& state)
        : context_(context),
          jobs_(jobs),
          nodes_(nodes),
          connections_(connections),
          families_(families),
          reservations_(reservations),
          spawns_(state) {}

    /// The caller's job is live.
    void serve(const Caller& caller, const SpawnRequested& request);
    bool is_spawning(JobId parent) const;
    void review();

private:
    JobId begin(const Spawn& spawn, Job& parent);
    /// These two are true when the spawn has been answered.
    bool settle(Spawn& spawn);
    bool await_children(Spawn& spawn, Job& child);

    Context& context_;
    Jobs& jobs_;
    Nodes& nodes_;
    Connections& connections_;
    Families& families_;
    Reservations& reservations_;
    State& spawns_;
};

}  // namespace ductile::core
