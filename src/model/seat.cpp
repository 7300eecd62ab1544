#include "model/seat.hpp"

#include <algorithm>

namespace ductile {

void sort_by_group(Seats& seats) {
    std::stable_sort(seats.begin(), seats.end(), [](const Seat& a, const Seat& b) { return a.group < b.group; });
}

}  // namespace ductile
