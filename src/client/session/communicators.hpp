#pragma once

#include <mpi.h>

#include <map>
#include <vector>

#include "link/messages.hpp"

namespace ductile::client {

/// The position of member `id`, or MPI_UNDEFINED.
int rank_in(const link::Roster& roster, int id);
/// The position of that group's first member.
int first_rank_of(const link::Roster& roster, int group);

/// Ductile's communicators in one world.
class Communicators {
public:
    /// Collective. `roster` is the world's.
    void open(const link::Roster& roster, link::Member self);
    /// Collective, and before MPI_Finalize.
    void close();
    const link::Roster& roster() const { return roster_; }

    /// For Ductile's own messages, which a receive of the program's can never match.
    MPI_Comm own_world() const { return own_world_; }
    MPI_Comm own_group() const { return group_ == MPI_COMM_NULL ? own_world_ : own_group_; }

    /// These are for the program.
    MPI_Comm lend_group();
    /// Collective when first called. `before` is the previous epoch's roster.
    MPI_Comm lend_newcomers_intercomm(const link::Roster& before);
    /// Collective in both groups when first called.
    MPI_Comm lend_group_intercomm(int other_group);
    const std::vector<MPI_Comm>& lent() const { return lent_; }

private:
    MPI_Comm lend(MPI_Comm comm);

    link::Roster roster_;
    link::Member self_;
    MPI_Comm own_world_ = MPI_COMM_NULL;
    MPI_Comm own_group_ = MPI_COMM_NULL;
    MPI_Comm group_ = MPI_COMM_NULL;  ///< Null when the group is the whole world.
    MPI_Comm newcomers_ = MPI_COMM_NULL;
    std::map<int, MPI_Comm> to_groups_;
    std::vector<MPI_Comm> lent_;
};

}  // namespace ductile::client
