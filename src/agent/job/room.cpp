#include "agent/job/room.hpp"

#include <set>

#include "base/memory.hpp"

namespace ductile::agent {

Room measure_room(const Hold& hold, const std::string& node, const std::map<MemberId, Member>& members) {
    std::set<MemberId> identities;
    std::set<MemberId> old_processes;
    for (const Seat& seat : hold.before) {
        if (seat.node != node) continue;
        identities.insert(seat.identity());
        old_processes.insert(seat.member);
    }
    Headroom least;
    for (const Seat& seat : hold.after) {
        if (seat.node != node) continue;
        identities.insert(seat.identity());
        const auto found = members.find(seat.member);
        if (old_processes.contains(seat.member) || found == members.end() || !found->second.process) continue;
        if (Headroom own = process_headroom(found->second.process->pid()); own.bytes < least.bytes) {
            least = std::move(own);
        }
    }
    const Headroom shared = node_headroom();
    return {.node = node,
            .members = {identities.begin(), identities.end()},
            .node_bytes = shared.bytes,
            .node_limit = shared.limit,
            .process_bytes = least.bytes,
            .process_limit = least.limit};
}

}  // namespace ductile::agent
