#pragma once

#include <mpi.h>

#include <vector>

#include "link/messages.hpp"

namespace ductile::client {

/// The position of member `id`, or MPI_UNDEFINED.
int rank_in(const link::Roster& roster, int id);

/// Ductile's communicators in one world.
class Communicators {
public:
    /// Collective. `roster` is the world's.
    void open(const link::Roster& roster, link::Member self);
    /// Collective, and before MPI_Finalize.
    void close();

    /// For Ductile's own messages, which a receive of the program's can never match.
    MPI_Comm own_world() const { return own_world_; }
    /// Collective in the group when first called.
    MPI_Comm own_group();

    /// These are for the program.
    MPI_Comm lend_group();
    /// Collective when first called. `before` is the previous epoch's roster.
    MPI_Comm lend_newcomers_intercomm(const link::Roster& before);
    const std::vector<MPI_Comm>& lent() const { return lent_; }

private:
    MPI_Comm lend(MPI_Comm comm);

    link::Roster roster_;
    link::Member self_;
    MPI_Comm own_world_ = MPI_COMM_NULL;
    MPI_Comm own_group_ = MPI_COMM_NULL;
    MPI_Comm group_ = MPI_COMM_NULL;  ///< Null when the group is the whole world.
    MPI_Comm newcomers_ = MPI_COMM_NULL;
    std::vector<MPI_Comm> lent_;
};

}  // namespace ductile::client
