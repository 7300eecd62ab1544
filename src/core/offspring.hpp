#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/connections.hpp"
#include "core/nodes.hpp"

namespace ductile::core {

/// The jobs that programs ask for: spawned worlds, and reservations of slots for them. They wait for slots like any
/// other job, so the planner and the batch queue serve them as they are.
/// offspring.cpp has the spawns, and offspring_reservations.cpp the reservations.
class Offspring {
public:
    Offspring(Context& context, Jobs& jobs, JobId& last_job, Nodes& nodes, Connections& connections)
        : context_(context), jobs_(jobs), last_job_(last_job), nodes_(nodes), connections_(connections) {}

    /// The jobs of these are live.
    void serve(const Caller& caller, const SpawnRequested& request);
    void receive(const SlotsReserved& request);

    bool is_spawning(JobId parent) const;
    void review();

private:
    /// From the request to the answer.
    struct Spawn {
        Caller caller;
        SpawnRequested request;
        /// What went wrong with its new hosts, once all have joined or failed.
        std::shared_ptr<std::optional<std::string>> host_failures;
        JobId child = 0;
        std::optional<Time> deadline;  ///< For MPI_Init.
    };
    struct Reservation {
        JobId owner = 0;
        MemberId member = 0;
        int number = 0;
        bool is_granted = false;
    };

    Job& add_job(Job& parent, std::vector<GroupSpec> groups, Descent descent);
    /// Throws Error when the parent and its ancestors, who wait for them, leave too few slots.
    void check_room(const Job& parent, int slots, const std::vector<std::string>& nodes) const;
    void begin(Spawn& spawn, Job& parent);
    bool settle(Spawn& spawn);
    void await_children(Spawn& spawn, const Job& child);
    void review_recoveries();
    void review_families();

    void reserve(Job& owner, const Reservation& reservation, int slots, const Seats& seats);
    void draw_on_reservations(Job& child);
    bool settle(Job& job, Reservation& reservation);
    void tell(const Reservation& reservation, NewsKind kind, int slots, const std::string& text);

    Context& context_;
    Jobs& jobs_;
    JobId& last_job_;
    Nodes& nodes_;
    Connections& connections_;
    std::list<Spawn> spawns_;
    std::set<JobId> born_;  ///< Spawned, and not yet ending.
    std::map<JobId, Reservation> reservations_;

    DUCTILE_KEEPS(spawns_, born_, reservations_)
};

}  // namespace ductile::core
