#pragma once

#include <string>
#include <vector>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// A member of a job and where it runs. It takes one slot there.
struct Seat {
    MemberId member = 0;
    int group = 0;  ///< Index into the job's groups.
    std::string node;
    DUCTILE_RECORD("seat", member, group, node)
};

/// The members of a world in rank order, which is by group.
using Seats = std::vector<Seat>;

/// Puts seats into rank order. Those of one group keep theirs.
void sort_by_group(Seats& seats);
int count_in_group(const Seats& seats, int group);

}  // namespace ductile
