#include "client/session/communicators.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/agent_link.hpp"
#include "client/session/tuning.hpp"

namespace ductile::client {

int rank_in(const link::Roster& roster, int id) {
    const auto found = std::ranges::find(roster, id, &link::Member::id);
    return found == roster.end() ? MPI_UNDEFINED : static_cast<int>(found - roster.begin());
}

int first_rank_of(const link::Roster& roster, int group) {
    return static_cast<int>(std::ranges::lower_bound(roster, group, {}, &link::Member::group) - roster.begin());
}

void Communicators::open(const link::Roster& roster, link::Member self) {
    const bool is_first_world = std::exchange(roster_, roster).empty();
    self_ = self;
    int rank = 0;
    int size = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank != rank_in(roster, self.id) || size != std::ssize(roster)) {
        throw Error("MPI made this process rank " + std::to_string(rank) + " of " + std::to_string(size) +
                    " instead of " + std::to_string(rank_in(roster, self.id)) + " of " + std::to_string(roster.size()) +
                    ", so it did not follow Ductile's launcher; `ductile doctor` says what works with this MPI");
    }
    if (const AgentLink* agent = AgentLink::current(); agent != nullptr && is_first_world) try_paths(agent->welcome());
    check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &own_world_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(own_world_, MPI_ERRORS_RETURN);
    if (roster.front().group != roster.back().group) {
        check_mpi(MPI_Comm_split(MPI_COMM_WORLD, self.group, rank, &group_), "MPI_Comm_split");
        // Not on first use, where it would wait without a deadline for a rank that skips ductile_load.
        check_mpi(MPI_Comm_dup(group_, &own_group_), "MPI_Comm_dup");
        MPI_Comm_set_errhandler(own_group_, MPI_ERRORS_RETURN);
    }
}

void Communicators::close() {
    for (auto& [group, comm] : to_groups_) check_mpi(MPI_Comm_free(&comm), "MPI_Comm_free");
    to_groups_.clear();
    for (MPI_Comm* comm : {&newcomers_, &group_, &own_group_, &own_world_}) {
        if (*comm != MPI_COMM_NULL) check_mpi(MPI_Comm_free(comm), "MPI_Comm_free");
    }
    lent_.clear();
}

MPI_Comm Communicators::lend(MPI_Comm comm) {
    if (std::ranges::find(lent_, comm) == lent_.end()) lent_.push_back(comm);
    return comm;
}

MPI_Comm Communicators::lend_group() { return group_ == MPI_COMM_NULL ? MPI_COMM_WORLD : lend(group_); }

MPI_Comm Communicators::lend_newcomers_intercomm(const link::Roster& before) {
    const auto is_new = [&before](link::Member member) { return rank_in(before, member.id) == MPI_UNDEFINED; };
    const auto other_leader = std::ranges::find(roster_, !is_new(self_), is_new);
    if (other_leader == roster_.end()) return MPI_COMM_NULL;
    if (newcomers_ != MPI_COMM_NULL) return newcomers_;

    MPI_Comm side = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split(MPI_COMM_WORLD, is_new(self_) ? 1 : 0, 0, &side), "MPI_Comm_split");
    check_mpi(MPI_Intercomm_create(side, 0, own_world_, rank_in(roster_, other_leader->id), 0, &newcomers_),
              "MPI_Intercomm_create");
    check_mpi(MPI_Comm_free(&side), "MPI_Comm_free");
    return lend(newcomers_);
}

MPI_Comm Communicators::lend_group_intercomm(int other_group) {
    constexpr int tag = 1;  // The same two leaders may also meet for the newcomers' intercommunicator.
    const auto [entry, is_new] = to_groups_.try_emplace(other_group, MPI_COMM_NULL);
    if (is_new) {
        check_mpi(MPI_Intercomm_create(group_, 0, own_world_, first_rank_of(roster_, other_group), tag, &entry->second),
                  "MPI_Intercomm_create");
    }
    return lend(entry->second);
}

}  // namespace ductile::client
