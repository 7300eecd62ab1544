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

int count_in_group(const Seats& seats, int group) {
    const auto first = std::ranges::lower_bound(seats, group, {}, &Seat::group);
    return static_cast<int>(std::ranges::upper_bound(seats, group, {}, &Seat::group) - first);
}

}  // namespace ductile
