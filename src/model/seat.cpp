#include "model/seat.hpp"

#include <algorithm>

namespace ductile {

void sort_by_group(Seats& seats) {
    std::stable_sort(seats.begin(), seats.end(), [](const Seat& a, const Seat& b) { return a.group < b.group; });
}

int count_in_group(const Seats& seats, int group) {
    return static_cast<int>(std::count_if(seats.begin(), seats.end(), [&](const Seat& s) { return s.group == group; }));
}

}  // namespace ductile
