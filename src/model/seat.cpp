#include "model/seat.hpp"

#include <algorithm>
#include <set>

namespace ductile {

Seats seats_after(Seats seats, const Seats& newcomers, const std::vector<MemberId>& leavers) {
    const std::set<MemberId> leaving(leavers.begin(), leavers.end());
    std::erase_if(seats, [&](const Seat& seat) { return leaving.contains(seat.member); });
    seats.insert(seats.end(), newcomers.begin(), newcomers.end());
    std::stable_sort(seats.begin(), seats.end(), [](const Seat& a, const Seat& b) { return a.group < b.group; });
    return seats;
}

std::span<const Seat> seats_of_group(const Seats& seats, int group) {
    return {std::ranges::lower_bound(seats, group, {}, &Seat::group),
            std::ranges::upper_bound(seats, group, {}, &Seat::group)};
}

std::vector<int> sizes_of_groups(const Seats& seats, size_t groups) {
    std::vector<int> sizes(groups);
    for (const Seat& seat : seats) ++sizes[static_cast<size_t>(seat.group)];
    return sizes;
}

int count_in_group(const Seats& seats, int group) { return static_cast<int>(seats_of_group(seats, group).size()); }

NodeSet node_set_of(const Seats& seats) {
    NodeSet nodes;
    for (const Seat& seat : seats) nodes.insert(seat.node_id);
    return nodes;
}

MemberSet members_of(const Seats& seats) {
    MemberSet members;
    for (const Seat& seat : seats) members.insert(seat.member);
    return members;
}

}  // namespace ductile
