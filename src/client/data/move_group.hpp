#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "layout/plan.hpp"
#include "link/messages.hpp"

namespace ductile::client {

/// A member's rank in its group, or `no_rank`, and the group's size.
struct Place {
    int rank = layout::no_rank;
    int size = 0;
};

/// The members of one group on one side of a crossing.
struct Side {
    Place place;
    std::vector<int> crew_ranks;  ///< Of each rank of the group; `no_rank` for one that is not in this world.
    int first_world_rank = 0;
};

Place place_in(const link::Roster& roster, link::Member self);

/// Plain records for, or from, some members, by their rank in the crew.
template <class Record>
using Mail = std::map<int, std::vector<Record>>;

/// The old and new members of one group, while they move its data. All calls that talk are collective among them.
/// They wait by yielding, since a grow often has more ranks than cores.
class MoveGroup {
public:
    /// The ranks of `comm` are the members of the caller's group in `world`, in that order. All old members are among
    /// them. Where new ones are not, the crew can find routes and make plans, but not carry them out.
    MoveGroup(MPI_Comm comm, const link::Roster& world, link::Member self, const link::Roster& before,
              const link::Roster& after);

    MPI_Comm comm() const { return comm_; }
    int rank() const { return rank_; }
    int size() const { return size_; }
    const Side& before() const { return before_; }
    const Side& after() const { return after_; }
    layout::Ranks ranks() const { return {before_.place.rank, after_.place.rank}; }
    bool is_newcomer() const { return before_.place.rank == layout::no_rank; }
    bool is_root() const { return before_.place.rank == 0; }
    /// The new rank of each old rank.
    std::vector<int> new_ranks() const;
    /// "rank 3" or "new rank 5", as in MPI_COMM_WORLD.
    std::string own_name() const;
    std::string root_name() const { return name_of(0); }
    std::string name_of(int old_rank) const { return "rank " + std::to_string(before_.first_world_rank + old_rank); }

    /// For a restore, whose old ranks are pieces: `holders` has the crew rank that sends for each. A member may hold
    /// several, and stands for one at a time, or for `no_rank`.
    void send_from(std::vector<int> holders);
    void stand_for(int old_rank) { before_.place.rank = old_rank; }

    void meet() const;
    /// The same barrier. False when the deadline came first, after which the crew is of no use.
    bool meet_within(Duration time) const;
    /// From old rank 0.
    void broadcast(std::span<std::byte> bytes) const;
    void broadcast(std::string& text) const { broadcast_from(before_.crew_ranks[0], text); }
    /// The first of the members' texts that is not empty.
    std::string first_complaint(std::string own) const;
    void take_highest(std::vector<int64_t>& numbers) const { reduce(numbers, MPI_MAX); }
    void add_up(std::vector<int64_t>& numbers) const { reduce(numbers, MPI_SUM); }

    /// The value of each old rank.
    template <class T>
    std::vector<T> gather(T own) const {
        std::vector<T> all(static_cast<size_t>(size_));
        gather_bytes(&own, sizeof own, all.data());
        std::vector<T> of_old;
        of_old.reserve(before_.crew_ranks.size());
        for (const int member : before_.crew_ranks) of_old.push_back(all[member]);
        return of_old;
    }

    /// Gives what the others have for this member. Only those that have something for each other talk.
    template <class Record>
    Mail<Record> trade(Mail<Record> outgoing) {
        Mail<Record> incoming;
        incoming.insert(outgoing.extract(rank_));
        std::vector<Letter> letters;
        for (const auto& [peer, records] : outgoing) letters.push_back({peer, std::as_bytes(std::span(records))});
        trade_bytes(letters, [&incoming](int peer, size_t bytes) {
            return (incoming[peer] = std::vector<Record>(bytes / sizeof(Record))).data();
        });
        return incoming;
    }

    /// Tells each new rank how much it will get from this one, and returns what this one will get, by old rank.
    std::vector<layout::Portion> announce(const std::vector<layout::Portion>& outgoing);

private:
    struct Letter {
        int peer = 0;
        std::span<const std::byte> bytes;
    };

    void trade_bytes(const std::vector<Letter>& letters, const std::function<void*(int peer, size_t bytes)>& room_for);
    void broadcast_from(int root, std::span<std::byte> bytes) const;
    void broadcast_from(int root, std::string& text) const;
    void gather_bytes(const void* own, int bytes, void* all) const;
    void reduce(std::vector<int64_t>& numbers, MPI_Op operation) const;

    MPI_Comm comm_;
    int rank_ = 0;
    int size_ = 0;
    Side before_;
    Side after_;
    int trades_ = 0;
};

/// All members of `world` as one crew, whatever their groups.
MoveGroup whole_crew(MPI_Comm comm, link::Roster world, link::Member self);

/// Tags on a crew's communicator. Trades take turns with two, as a fast rank may be one round ahead.
constexpr int data_tag = 1;
constexpr int first_trade_tag = 2;

}  // namespace ductile::client
