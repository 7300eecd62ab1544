#pragma once

// What the epoch loop needs of tracked data.

#include <mpi.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "link/messages.hpp"
#include "link/page.hpp"

namespace ductile::client {

/// Call before each epoch is handed to the program. In a fresh one, all that is tracked so far gets its memory.
/// `group_comm` gives a communicator of the caller's group, in rank order, on which the program sends nothing; it is
/// called only from ductile_rebalance, by all of the group.
void enter_data_epoch(const link::Roster& roster, link::Member self, bool is_fresh, MPI_Comm (*group_comm)());

/// Collective over `comm`, whose ranks are `world` and which carries no other traffic. `world` holds all of `before`
/// and `after`. First checks that the ranks agree on what they track and have the memory for it: if not, all ranks of
/// the group throw the same Error, and nothing has moved. A leaver's data ends empty.
void move_data(MPI_Comm comm, const link::Roster& world, link::Member self, const link::Roster& before,
               const link::Roster& after);

/// The agent judges by these figures whether a shrink would fit. They follow all changes that Ductile makes.
void publish_data_size_in(link::Page& page);
/// Brings them up to date with those that the program has made. Tracked data must be consistent.
void measure_data() noexcept;

/// All that a rank tracks or holds, as another process on its node can take it over.
struct DataImage {
    static constexpr size_t max_files = 64;
    std::string description;
    std::vector<Descriptor> files;  ///< Memory files; at least one.
};

/// Local, and needs no MPI. Leaves the program's objects as a leaver's. `after` is the roster of the next epoch.
DataImage export_data(const link::Roster& after);
/// Local, in the successor, before its first epoch. It then stands for its predecessor in a call of `move_data` in the
/// new world, which must follow: with `after` for `before` if the data has been drained already.
void import_data(DataImage image);

/// For ductile_finalize. Drops data that is only held. The program's objects are not touched: they may be gone.
void forget_data();

}  // namespace ductile::client
