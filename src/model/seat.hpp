#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/binary.hpp"
#include "model/ids.hpp"

namespace ductile {

/// A member of a job and where it runs. It takes a slot there for each of its threads.
struct Seat {
    MemberId member = 0;
    int group = 0;  ///< Index into the job's groups.
    std::string node;
    /// A handover replaces processes. Each gets a number of its own, and stands for the member that the program knows.
    std::optional<MemberId> stands_for;
    /// Under an activation other than `mpi`, what its process is told. Without one it only holds slots.
    std::optional<int> index;
    std::vector<int> gpus;  ///< Among its node's, from 0. Whoever stands for it has the same.
    NodeId node_id = 0;
    DUCTILE_RECORD("seat", member, group, node, stands_for, index, gpus, node_id)

    /// What ductile_member_id() answers.
    MemberId identity() const { return stands_for.value_or(member); }
};

/// The members of a world in rank order, which is by group.
using Seats = std::vector<Seat>;

/// In every message and checkpoint they take a form whose size follows their irregularity, and not their number.
template <>
void binary::write<Seats>(std::string& out, const Seats& value);
template <>
Seats binary::read<Seats>(std::string_view& in);

/// Never null.
using SharedSeats = std::shared_ptr<const Seats>;
inline SharedSeats share(Seats seats) { return std::make_shared<const Seats>(std::move(seats)); }

/// The world after a resize. Those that stay keep their order, and newcomers follow them in their group.
Seats seats_after(const Seats& seats, const Seats& newcomers, const std::vector<MemberId>& leavers);
/// Cuts them wherever the next is on another node, so that what concerns a node is not done for each of its ranks.
std::vector<std::span<const Seat>> stretches_of(std::span<const Seat> seats);
/// Those of a group, in rank order.
std::span<const Seat> seats_of_group(const Seats& seats, int group);
std::vector<int> sizes_of_groups(const Seats& seats, size_t groups);
int count_in_group(const Seats& seats, int group);
NodeSet node_set_of(const Seats& seats);
MemberSet members_of(const Seats& seats);
MemberSet to_set(std::vector<MemberId> members);
/// Of who has which rank, in which group and on which node.
uint64_t digest_of(const Seats& seats);

}  // namespace ductile
