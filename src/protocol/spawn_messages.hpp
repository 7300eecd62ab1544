#pragma once

// MPI's calls that reach beyond one world: spawning, published names, connecting. A spawned world is a job of its own,
// which shares its parent's `ductile run`.
//
// A message with a `call` is a question, which the coordinator always answers with one CallAnswered, even when the job
// has gone.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/host.hpp"
#include "model/job_spec.hpp"
#include "model/seat.hpp"

namespace ductile {

using CallId = int64_t;  ///< Chosen by the one that asks.

/// The names of a job's worlds begin with this. MPIs derive keys and file names from them, so it differs between pools.
/// An epoch's ends in "@NUMBER": Open MPI 5 keeps that and only 16 bits of the rest, and peers must tell them apart.
std::string world_prefix(JobId job, const JobSpec& spec);
/// The name of the world in which a job starts.
std::string first_world(JobId job, const JobSpec& spec);
/// 0 for a name that is not a world's.
JobId job_of_world(std::string_view name);

// Agent to coordinator.

struct SpawnedProgram {
    GroupSpec group;
    std::vector<Host> hosts;  ///< The only ones that it may run on, if any, with the most ranks for each, or 0.
    DUCTILE_RECORD("spawned_program", group, hosts)
};

/// The answer comes when all children have begun MPI_Init, so that it can still be an error when one does not.
struct SpawnRequested {
    JobId job = 0;
    CallId call = 0;
    std::vector<SpawnedProgram> programs;
    std::vector<Host> new_hosts;         ///< To be added to the pool, unless they are in it.
    std::vector<std::string> own_names;  ///< The names among the hosts that mean the agent's own.
    std::vector<std::string> submit_arguments;
    std::map<std::string, std::string> values;
    bool uses_pmix = false;
    bool uses_mpi = true;
    std::string error;  ///< What the agent found wrong with it.
    DUCTILE_RECORD("spawn_requested", job, call, programs, new_hosts, own_names, submit_arguments, values, uses_pmix,
                   uses_mpi, error)
};

/// A spawned rank has called MPI_Comm_disconnect on its parents. For PMIx, a Meeting says so.
struct ParentLeft {
    JobId job = 0;
    DUCTILE_RECORD("parent_left", job)
};

struct NamePublished {
    JobId job = 0;
    CallId call = 0;
    std::string name;
    std::optional<std::string> port;  ///< Without one, the name is withdrawn.
    DUCTILE_RECORD("name_published", job, call, name, port)
};

struct NameSought {
    JobId job = 0;
    CallId call = 0;
    std::string name;
    std::optional<Duration> patience;  ///< For the name to be published, where the user has set that.
    DUCTILE_RECORD("name_sought", job, call, name, patience)
};

/// Is answered with the value of the first Trade that gives what this one wants, and wants what this one gives.
struct Trade {
    JobId job = 0;
    CallId call = 0;
    std::string given;
    std::string value;
    std::string wanted;
    Duration patience{};
    DUCTILE_RECORD("trade", job, call, given, value, wanted, patience)
};

struct JobRank {
    JobId job = 0;
    std::optional<int> rank;  ///< All of them when it is absent.
    DUCTILE_RECORD("job_rank", job, rank)
    auto operator<=>(const JobRank&) const = default;
};

/// One node's part of a barrier among ranks of several jobs. The answer has the data of all parts.
struct Meeting {
    JobId job = 0;
    CallId call = 0;
    std::vector<JobRank> participants;
    bool disconnects = false;
    std::string data;
    DUCTILE_RECORD("meeting", job, call, participants, disconnects, data)
};

/// Asks for the seats of another job's world, and for the addresses that one of its ranks has put. The coordinator
/// passes it on to that rank's agent, as a call of its own.
struct RankSought {
    JobId job = 0;
    CallId call = 0;
    std::string world;
    std::optional<int> rank;
    DUCTILE_RECORD("rank_sought", job, call, world, rank)
};

struct RankExported {
    JobId job = 0;
    CallId call = 0;
    std::optional<std::string> data;
    DUCTILE_RECORD("rank_exported", job, call, data)
};

/// -> News for that member. No slots means that the reservation is given up.
struct SlotsReserved {
    JobId job = 0;
    MemberId member = 0;
    int reservation = 0;  ///< Chosen by the member.
    int slots = 0;
    DUCTILE_RECORD("slots_reserved", job, member, reservation, slots)
};

// Coordinator to agent.

struct CallAnswered {
    CallId call = 0;
    bool succeeded = false;
    std::string text;
    Seats seats;
    DUCTILE_RECORD("call_answered", call, succeeded, text, seats)
};

/// A world that an agent has asked about has ended.
struct ForgetWorld {
    std::string world;
    DUCTILE_RECORD("forget_world", world)
};

}  // namespace ductile
