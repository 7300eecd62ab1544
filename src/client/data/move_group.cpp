#include "client/data/move_group.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/countdown.hpp"
#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/progress.hpp"

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows of MPI_Wait, but not of MPI_Test

namespace ductile::client {
namespace {

/// Each shows progress.
constexpr size_t max_message_bytes = size_t{64} << 20;

bool are_done(std::span<MPI_Request> requests) {
    int done = 0;
    check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
              "MPI_Testall");
    return done != 0;
}

void await(MPI_Request request) {
    while (!are_done({&request, 1})) ::sched_yield();
}

Side side_of(const link::Roster& roster, link::Member self, const std::vector<int>& crew_rank_by_id) {
    Side side{.place = place_in(roster, self)};
    for (const link::Member& member : roster) {
        if (member.group < self.group) ++side.first_world_rank;
        if (member.group != self.group) continue;
        side.crew_ranks.push_back(member.id < std::ssize(crew_rank_by_id) ? crew_rank_by_id[member.id]
                                                                          : layout::no_rank);
    }
    return side;
}

}  // namespace

Place place_in(const link::Roster& roster, link::Member self) {
    Place place;
    for (const link::Member& member : roster) {
        if (member.id == self.id) place.rank = place.size;
        if (member.group == self.group) ++place.size;
    }
    return place;
}

MoveGroup::MoveGroup(MPI_Comm comm, const link::Roster& world, link::Member self, const link::Roster& before,
                     const link::Roster& after)
    : comm_(comm) {
    std::vector<int> crew_rank_by_id(static_cast<size_t>(std::ranges::max(world, {}, &link::Member::id).id) + 1,
                                     layout::no_rank);
    for (const link::Member& member : world) {
        if (member.group == self.group) crew_rank_by_id[member.id] = size_++;
    }
    rank_ = crew_rank_by_id.at(self.id);
    before_ = side_of(before, self, crew_rank_by_id);
    after_ = side_of(after, self, crew_rank_by_id);
}

MoveGroup whole_crew(MPI_Comm comm, link::Roster world, link::Member self) {
    for (link::Member& member : world) member.group = self.group;
    return {comm, world, self, world, world};
}

std::vector<int> MoveGroup::new_ranks() const {
    std::vector<int> by_crew_rank(static_cast<size_t>(size_), layout::no_rank);
    for (int rank = 0; rank < after_.place.size; ++rank) {
        if (after_.crew_ranks[rank] != layout::no_rank) by_crew_rank[after_.crew_ranks[rank]] = rank;
    }
    std::vector<int> ranks = before_.crew_ranks;
    for (int& rank : ranks) rank = by_crew_rank[rank];
    return ranks;
}

void MoveGroup::send_from(std::vector<int> holders) {
    before_.place = {.size = static_cast<int>(holders.size())};
    before_.crew_ranks = std::move(holders);
}

std::string MoveGroup::own_name() const {
    const Side& side = is_newcomer() ? after_ : before_;
    return (is_newcomer() ? "new rank " : "rank ") + std::to_string(side.first_world_rank + side.place.rank);
}

void MoveGroup::meet() const {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Ibarrier(comm_, &request), "MPI_Ibarrier");
    await(request);
}

bool MoveGroup::meet_within(Duration time) const {
    Countdown countdown(time);
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Ibarrier(comm_, &request), "MPI_Ibarrier");
    while (!are_done({&request, 1})) {
        if (countdown.is_over()) return false;
        ::sched_yield();
    }
    return true;
}

void MoveGroup::broadcast(std::span<std::byte> bytes) const { broadcast_from(before_.crew_ranks[0], bytes); }

void MoveGroup::broadcast_from(int root, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const size_t size = std::min(bytes.size(), max_message_bytes);
        MPI_Request request = MPI_REQUEST_NULL;
        check_mpi(MPI_Ibcast(bytes.data(), static_cast<int>(size), MPI_BYTE, root, comm_, &request), "MPI_Ibcast");
        await(request);
        note_progress();
        bytes = bytes.subspan(size);
    }
}

// The start of the text travels with its length, so that most texts take one message.
void MoveGroup::broadcast_from(int root, std::string& text) const {
    struct {
        uint64_t size;
        std::array<char, 1016> start;
    } head{text.size(), {}};
    text.copy(head.start.data(), head.start.size());
    broadcast_from(root, std::as_writable_bytes(std::span(&head, 1)));
    text.resize(head.size);
    const size_t known = std::min(text.size(), head.start.size());
    std::memcpy(text.data(), head.start.data(), known);
    broadcast_from(root, std::as_writable_bytes(std::span(text).subspan(known)));
}

std::string MoveGroup::first_complaint(std::string own) const {
    std::vector<int64_t> precedence{own.empty() ? 0 : size_ - rank_};
    take_highest(precedence);
    if (precedence[0] > 0) broadcast_from(size_ - static_cast<int>(precedence[0]), own);
    return own;
}

void MoveGroup::reduce(std::vector<int64_t>& numbers, MPI_Op operation) const {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallreduce(MPI_IN_PLACE, numbers.data(), narrow<int>(numbers.size()), MPI_INT64_T, operation, comm_,
                             &request),
              "MPI_Iallreduce");
    await(request);
}

void MoveGroup::gather_bytes(const void* own, int bytes, void* all) const {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_, &request), "MPI_Iallgather");
    await(request);
}

// A rank enters a barrier once its synchronous sends have all been received; when that ends, none is under way.
void MoveGroup::trade_bytes(const std::vector<Letter>& letters,
                            const std::function<void*(int peer, size_t bytes)>& room_for) {
    const int tag = first_trade_tag + trades_++ % 2;
    std::vector<MPI_Request> sends;
    for (const auto& [peer, bytes] : letters) {
        check_mpi(
            MPI_Issend(bytes.data(), narrow<int>(bytes.size()), MPI_BYTE, peer, tag, comm_, &sends.emplace_back()),
            "MPI_Issend");
    }
    MPI_Request barrier = MPI_REQUEST_NULL;
    while (true) {
        int has_come = 0;
        MPI_Status status;
        check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, tag, comm_, &has_come, &status), "MPI_Iprobe");
        if (has_come != 0) {
            int bytes = 0;
            MPI_Get_count(&status, MPI_BYTE, &bytes);
            void* const room = room_for(status.MPI_SOURCE, static_cast<size_t>(bytes));
            check_mpi(MPI_Recv(room, bytes, MPI_BYTE, status.MPI_SOURCE, tag, comm_, &status), "MPI_Recv");
            note_progress();
            continue;
        }
        if (barrier == MPI_REQUEST_NULL) {
            if (are_done(sends)) check_mpi(MPI_Ibarrier(comm_, &barrier), "MPI_Ibarrier");
        } else if (are_done({&barrier, 1})) {
            return;
        }
        ::sched_yield();
    }
}

std::vector<layout::Portion> MoveGroup::announce(const std::vector<layout::Portion>& outgoing) {
    Mail<std::array<int64_t, 2>> notes;  // The sender's old rank, and the bytes.
    for (const auto& [peer, bytes] : outgoing) {
        const int member = after_.crew_ranks[peer];
        if (bytes > 0 && member != layout::no_rank) notes[member].push_back({before_.place.rank, bytes});
    }
    std::vector<layout::Portion> incoming;
    for (const auto& entry : trade(std::move(notes))) {
        for (const auto& [old_rank, bytes] : entry.second) incoming.push_back({static_cast<int>(old_rank), bytes});
    }
    std::ranges::sort(incoming, {}, &layout::Portion::peer);
    return incoming;
}

}  // namespace ductile::client

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
