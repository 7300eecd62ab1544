#pragma once

#include <optional>
#include <string>

#include "core/spawn/couplings.hpp"
#include "core/spawn/meetings.hpp"
#include "core/spawn/name_service.hpp"
#include "core/spawn/spawns.hpp"

namespace ductile::core {

/// All that jobs have to do with each other through MPI: the coordinator's side of protocol/spawn_messages.hpp.
class DynamicProcesses {
public:
    struct State {
        Connections::State connections;
        Spawns::State spawns;
        NameService::State names;
        Meetings::State meetings;
        EndedPeers::State ended_peers;
        Couplings::State couplings;
    };

    DynamicProcesses(Context& context, Jobs& jobs, JobId& last_job, Nodes& nodes, State& state)
        : context_(context),
          jobs_(jobs),
          connections_(context, jobs, state.connections),
          families_(context, jobs, last_job, connections_),
          reservations_(context, jobs, families_),
          spawns_(context, jobs, nodes, connections_, families_, reservations_, state.spawns),
          ended_peers_(context, jobs, last_job, state.ended_peers),
          couplings_(context, jobs, ended_peers_, state.couplings),
          names_(context, jobs, connections_, couplings_, state.names),
          meetings_(context, jobs, connections_, state.meetings) {}

    /// False for a message that is not one of these.
    bool receive(const std::string& node, const Packet& packet);
    /// The coordinator has been away.
    void note_return() { couplings_.note_return(); }
    EndedPeers& ended_peers() { return ended_peers_; }
    /// Must see each job that has ended before that job is forgotten.
    void review();

private:
    std::optional<std::string> tie_of(JobId job) const;

    Context& context_;
    Jobs& jobs_;
    Connections connections_;
    Families families_;
    Reservations reservations_;
    Spawns spawns_;
    EndedPeers ended_peers_;
    Couplings couplings_;
    NameService names_;
    Meetings meetings_;
};

}  // namespace ductile::core
