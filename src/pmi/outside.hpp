#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"

namespace ductile::pmi {

/// What MPI_Comm_spawn or MPI_Comm_spawn_multiple asks for.
struct Spawn {
    struct Program {
        std::vector<std::string> command;
        int count = 0;
        std::map<std::string, std::string> info;  ///< Under the keys that the program used.
        std::vector<std::string> environment;     ///< NAME=VALUE.
    };
    std::vector<Program> programs;
    std::map<std::string, std::string> values;  ///< For the children to get through PMI-1.
    int group = 0;                              ///< The caller's MPI_APPNUM.
    bool uses_pmix = false;
    bool uses_mpi = true;
};

/// Serves the calls of a world's ranks that reach beyond that world. Each is answered once, maybe at once, and maybe
/// after the world has gone.
class Outside {
public:
    struct Answer {
        bool succeeded = false;
        std::string text;          ///< The children's world, a port, or the other side's data.
        std::vector<int> started;  ///< For each program of a spawn.
    };
    using Done = std::function<void(const Answer&)>;

    struct Participant {
        std::string world;
        std::optional<int> rank;  ///< All of them when it is absent.
    };

    virtual void spawn(const Spawn& spawn, Done done) = 0;
    virtual void publish(const std::string& name, const std::string& port, Done done) = 0;
    virtual void unpublish(const std::string& name, Done done) = 0;
    virtual void look_up(const std::string& name, Done done) = 0;

    /// A rank has disconnected from the processes that spawned it, and its MPI will not call `meet` for that.
    virtual void leave_parent() = 0;

    // Only Open MPI needs these: MPICH connects worlds over its own network.

    /// Trades `value` with one caller that gives `wanted` and wants `given`.
    virtual void trade(const std::string& given, const std::string& value, const std::string& wanted, Duration patience,
                       Done done) = 0;
    /// A barrier of ranks of several worlds, which all those on this node have entered.
    virtual void meet(const std::vector<Participant>& participants, bool disconnects, const std::string& data,
                      Done done) = 0;

protected:
    ~Outside() = default;
};

}  // namespace ductile::pmi
