#include "agent/job/modes/in_place_mode.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "base/error.hpp"

namespace ductile::agent {

bool InPlaceMode::hear(Member& member, const Packet& packet) {
    if (packet.is<link::Left>()) member.retire_worlds(0);
    if (!packet.is<link::Join>()) return false;
    join_next_world(member);
    return true;
}

EpochMode::Worlds InPlaceMode::prepare(const Hold& hold) {
    const auto count_here = [this](const Seats& seats) {
        return static_cast<int>(std::ranges::count_if(seats, [this](const Seat& seat) { return job_.is_here(seat); }));
    };
    Worlds worlds;
    const int in_between = count_here(hold.between);
    const int in_after = count_here(hold.after);
    if (in_between > 0) worlds.push_back(job_.worlds.make(fmt::format("{}-between", hold.round), hold.between, 0));
    if (in_after > 0) {
        const int leaving = std::max({count_here(hold.before), in_between, in_after}) - in_after;
        worlds.push_back(job_.worlds.make(std::to_string(hold.round), hold.after, leaving));
    }
    return worlds;
}

void InPlaceMode::wake(const Hold& /*hold*/, const Worlds& worlds, const Packet& cross) {
    for (auto& [id, member] : job_.members) {
        for (const auto& world : worlds) {
            if (world->has(id)) member.next_worlds.push_back(world);
        }
        if (member.is_newcomer && !member.next_worlds.empty()) {
            member.is_newcomer = false;
            member.link->send(cross);
        }
    }
}

void InPlaceMode::join_next_world(Member& member) {
    const MemberId id = member.seat.member;
    if (member.is_newcomer && !member.is_ready && member.entered_worlds.empty()) {
        member.next_worlds.push_back(job_.worlds.make(fmt::format("rehearsal-{}", id), {member.seat}, 0));
    }
    if (member.next_worlds.empty()) throw Error("it asked for a world that it has no part in");
    World::Admission admission = job_.worlds.admit(member, member.next_worlds.front());
    if (!member.is_newcomer) member.rank = member.next_worlds.back()->rank_of(id);
    member.next_worlds.pop_front();

    link::Enter enter{.environment = std::move(admission.variables)};
    // A rehearsal learns what the node has, which settings could hide.
    if (!member.is_newcomer) enter.tuning = member.tuning;
    std::vector<Descriptor> descriptors;
    enter.has_pmi_socket = static_cast<bool>(admission.pmi_socket);
    if (enter.has_pmi_socket) descriptors.push_back(std::move(admission.pmi_socket));
    member.link->page().limit.store(link::Page::open);
    member.link->send(enter, std::move(descriptors));
}

}  // namespace ductile::agent
