// The entry points of <ductile/coupling.h>.

#include <ductile/bindings.h>
#include <ductile/coupling.h>

#include <algorithm>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/coupling/peers.hpp"
#include "client/session/session.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

Duration limit_from(double seconds) {
    if (!(seconds >= 0))
        throw InputError("the timeout is " + std::to_string(seconds) + "; pass 0 or more seconds, or INFINITY");
    constexpr double century = 3.2e9;
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(seconds, century)));
}

const Peers::Peer* begin_exchange(const std::optional<std::string>& job, std::optional<Duration> limit,
                                  MPI_Comm* intercomm) {
    given(intercomm, "intercomm") = MPI_COMM_NULL;
    const Peers::Peer* peer = Session::get().peers().couple(job, limit);
    if (peer == nullptr) return nullptr;
    Session::get().note_exchanges();
    *intercomm = peer->comm;
    return peer;
}

}  // namespace

int ductile_couple(const char* job, MPI_Comm* intercomm) {
    return guarded(__func__, [&] { begin_exchange(name_from(job, "job"), std::nullopt, intercomm); });
}

int ductile_couple_within(const char* job, double timeout_s, MPI_Comm* intercomm) {
    return guarded(__func__,
                   [&] { return begin_exchange(name_from(job, "job"), limit_from(timeout_s), intercomm) != nullptr; });
}

int ductile_couple_any(char* job, double timeout_s, MPI_Comm* intercomm) {
    return guarded(__func__, [&] {
        given(job, "job") = '\0';
        const Peers::Peer* peer = begin_exchange(std::nullopt, limit_from(timeout_s), intercomm);
        if (peer != nullptr) job[peer->name.familiar.copy(job, DUCTILE_MAX_JOB_NAME - 1)] = '\0';
        return peer != nullptr;
    });
}

int ductile_uncouple(const char* job) {
    return guarded(__func__, [job] {
        Session::get().peers().uncouple(name_from(job, "job"));
        Session::get().note_exchanges();
    });
}

int ductile_abandon_exchange(const char* job) {
    return guarded(__func__, [job] { Session::get().peers().abandon(name_from(job, "job")); });
}

int ductile_peer_changes(const char* job) {
    return guarded(__func__, [job] {
        const link::PeerChanges changes = Session::get().peers().in_exchange(name_from(job, "job")).changes;
        return (changes.is_new ? DUCTILE_PEER_NEW : 0) | (changes.has_resized ? DUCTILE_PEER_RESIZED : 0) |
               (changes.has_recovered ? DUCTILE_PEER_RECOVERED : 0);
    });
}
