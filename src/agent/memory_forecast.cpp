#include "agent/memory_forecast.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace ductile::agent {
namespace {

void require(double needed, const Headroom& headroom, const std::string& who) {
    if (needed <= static_cast<double>(headroom.bytes)) return;
    constexpr double most = 1e18;  // The page is the rank's to write, so its figures may be anything.
    throw Error(fmt::format("{} would need about {} more for tracked data, but {} leaves {}; shrink by less", who,
                            format_bytes(static_cast<int64_t>(std::min(needed, most))), headroom.limit,
                            format_bytes(headroom.bytes)));
}

std::map<int, double> group_sizes(const Seats& seats) {
    std::map<int, double> sizes;
    for (const Seat& seat : seats) ++sizes[seat.group];
    return sizes;
}

}  // namespace

// Arrays move one at a time, and only the one that is moving exists twice.
void require_memory_for(const Hold& hold, const std::map<MemberId, Member>& members) {
    std::map<int, double> old_sizes = group_sizes(hold.before);
    std::map<int, double> new_sizes = group_sizes(hold.after);
    std::set<MemberId> staying;
    for (const Seat& seat : hold.after) staying.insert(seat.identity());

    double node_growth = 0;
    double node_overlap = 0;
    for (const Seat& seat : hold.before) {
        const auto found = members.find(seat.member);
        if (found == members.end() || new_sizes[seat.group] >= old_sizes[seat.group]) continue;
        const Member& member = found->second;
        const auto share = static_cast<double>(member.link->page().tracked_bytes.load());
        const auto largest = static_cast<double>(member.link->page().largest_array_bytes.load());
        const double factor = staying.contains(seat.identity()) ? old_sizes[seat.group] / new_sizes[seat.group] : 0;
        node_growth += share * (factor - 1);
        node_overlap += largest;
        if (factor == 0 || share == 0) continue;
        require(share * (factor - 1) + largest, process_headroom(member.process->pid()),
                fmt::format("rank {}", member.rank));
    }
    if (node_overlap > 0) require(std::max(node_growth, 0.0) + node_overlap, node_headroom(), "its ranks");
}

}  // namespace ductile::agent
