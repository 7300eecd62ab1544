#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/memory.hpp"
#include "client/data/crossing.hpp"

namespace ductile::client {

/// This process's private memory, less the buffers of `objects`. Packed data lives in there.
int64_t untracked_heap(const Objects& objects);

/// Whether each process and each node would have the memory for a crossing, by the plans that the old ranks make for
/// it.
class MemoryForecast {
public:
    MemoryForecast(const link::Cross& plan, const std::vector<Room>& rooms, bool hands_over);

    /// Collective in the group, once that has agreed on its data. A group that has not leaves it out. `fixed_heap`
    /// is what `untracked_heap` gave before the first epoch.
    void survey(const Objects& objects, MoveGroup& group, int64_t fixed_heap);
    /// Collective in the old world. Each rank judges for itself and its node, and some for those that are not there.
    std::string lack(const MoveGroup& world, const MoveGroup& group);

private:
    /// What the ranks add up for each node.
    enum Sum { growths, peaks, steps, sum_count };

    void add(int member, Sum sum, int64_t bytes);
    std::string shortfall(const std::string& who, int64_t needed, const Headroom& headroom) const;
    int64_t need_of(size_t room) const;
    std::string own_lack(const MoveGroup& world, const MoveGroup& group) const;
    std::string lack_of_newcomers(const MoveGroup& group) const;
    std::string lack_of_new_process(int member, int64_t needed, const std::string& who) const;
    std::string lack_of_nodes(const MoveGroup& world) const;

    const link::Cross& plan_;
    const std::vector<Room>& rooms_;
    bool hands_over_;
    std::map<int, size_t> room_of_;  ///< By member.
    /// The share of each rank of the next world that is a newcomer, and then the sums of each room.
    std::vector<int64_t> totals_;
    int64_t present_ = 0;  ///< This rank's bytes.
    Footprint own_;
    bool guesses_parcels_ = false;
};

}  // namespace ductile::client
