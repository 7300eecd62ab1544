#pragma once

// The planner. Whatever the layout, a member's part in moving one buffer comes down to a Plan. Both ends of a transfer
// list its bytes in the same order, so that messages need no headers.

#include <cstdint>
#include <vector>

#include "base/record.hpp"
#include "layout/distribution.hpp"
#include "layout/region.hpp"

namespace ductile::layout {

/// A member's rank before and after a crossing; either may be `no_rank`.
struct Ranks {
    int before = no_rank;
    int after = no_rank;
};

struct Transfer {
    int peer = 0;  ///< A new rank for a send, an old rank for a receive. Each appears once, and never with no bytes.
    Region region;
};

struct Plan {
    int64_t old_bytes = 0;
    int64_t new_bytes = 0;
    std::vector<Transfer> sends;     ///< From the old buffer.
    std::vector<Transfer> receives;  ///< Into the new one.
    Region kept_from;                ///< What stays with the member, in the old buffer and in the new one.
    Region kept_to;

    /// Whether one buffer can serve as both: what is kept stays where it is, and nothing overwrites what is sent.
    bool fits_one_buffer() const;
    /// Moves all regions up, for buffers that start with that many other bytes.
    void shift(int64_t old_header, int64_t new_header);
};

/// The two distributions differ only in their parts.
Plan plan_move(const Distribution& from, const Distribution& to, Ranks ranks);

/// Adjacent bytes for, or from, one peer.
struct Portion {
    int peer = 0;
    int64_t bytes = 0;
    DUCTILE_RECORD("portion", peer, bytes)
};

/// For buffers that are these portions end to end; the member's own is among both.
Plan plan_portions(const std::vector<Portion>& outgoing, const std::vector<Portion>& incoming, Ranks ranks);

/// Evens out unordered items with the fewest moves. `counts` and `new_ranks` are those of each old rank.
Plan plan_balance(const std::vector<int64_t>& counts, const std::vector<int>& new_ranks, int new_size,
                  int64_t item_bytes, Ranks ranks);

/// Where the items of `old_rank` go if they may lie anywhere: a rank that stays keeps its own, and those of leavers
/// fill the others up to the mean. The arguments are as for `plan_balance`.
std::vector<Portion> spill(const std::vector<int64_t>& counts, const std::vector<int>& new_ranks, int new_size,
                           int64_t item_bytes, int old_rank);

}  // namespace ductile::layout
