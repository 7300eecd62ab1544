#include <ductile/ductile.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/session.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

void require_list(const int* members, int count) {
    if (count < 0) throw InputError("a list cannot have " + std::to_string(count) + " members");
    if (count > 0) require_argument(members, "members");
}

/// Lists those of `roster` that `other` lacks.
int list_difference(const link::Roster& roster, const link::Roster& other, int* members, int capacity) {
    require_list(members, capacity);
    std::set<int> others;
    for (const link::Member& member : other) others.insert(member.id);
    int count = 0;
    for (const link::Member& member : roster) {
        if (others.contains(member.id)) continue;
        if (count < capacity) members[count] = member.id;
        ++count;
    }
    return count;
}

}  // namespace

const char* ductile_group_name() {
    const char* name = nullptr;
    guarded(__func__, [&name] { name = Session::get().group_name(); });
    return name;
}

int ductile_group_size(const char* group) {
    return guarded(__func__, [group] {
        const Session& session = Session::get();
        return static_cast<int>(std::ranges::count(session.roster(), session.find_group(group), &link::Member::group));
    });
}

int ductile_group_first_rank(const char* group) {
    return guarded(__func__,
                   [group] { return first_rank_of(Session::get().roster(), Session::get().find_group(group)); });
}

int ductile_group_intercomm(const char* other, MPI_Comm* comm) {
    return guarded(__func__, [&] {
        require_argument(other, "other");
        require_argument(comm, "comm");
        *comm = Session::get().group_intercomm(other);
    });
}

int ductile_member_of_rank(int rank) {
    return guarded(__func__, [rank] {
        const link::Roster& roster = Session::get().roster();
        if (rank < 0 || rank >= std::ssize(roster)) {
            throw InputError("there is no rank " + std::to_string(rank) + " in a world of " +
                             std::to_string(roster.size()));
        }
        return roster[static_cast<size_t>(rank)].id;
    });
}

int ductile_rank_of_member(int member) {
    return guarded(__func__, [member] { return rank_in(Session::get().roster(), member); });
}

int ductile_members_joined(int* members, int capacity) {
    return guarded(__func__, [&] {
        return list_difference(Session::get().roster(), Session::get().previous_roster(), members, capacity);
    });
}

int ductile_members_left(int* members, int capacity) {
    return guarded(__func__, [&] {
        return list_difference(Session::get().previous_roster(), Session::get().roster(), members, capacity);
    });
}

int ductile_request_removal(const int* members, int count) {
    return guarded(__func__, [&] {
        require_list(members, count);
        const link::Roster& roster = Session::get().roster();
        const std::span chosen(members, static_cast<size_t>(count));
        for (const int member : chosen) {
            if (rank_in(roster, member) != MPI_UNDEFINED) continue;
            throw InputError("there is no member " + std::to_string(member) + " in this epoch");
        }
        AgentLink* agent = Session::get().agent();
        if (agent != nullptr && count > 0 && !is_being_verified())
            agent->tell(link::RequestRemoval{{chosen.begin(), chosen.end()}});
    });
}
