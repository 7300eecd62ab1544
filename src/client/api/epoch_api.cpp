#include <ductile/ductile.h>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/file_watcher.hpp"
#include "client/session/session.hpp"
#include "link/snapshot_messages.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

/// A call that is one method of the session.
template <class Method>
int forward(const char* function, Method method) {
    return guarded(function, [method] { return (Session::get().*method)(); });
}

/// Without `ductile run` there is nobody to ask, and the job stays as it is. So it does under `ductile verify`.
void request(const Packet& message) {
    AgentLink* agent = Session::get().agent();
    if (agent == nullptr || is_being_verified()) return;
    const auto answer = AgentLink::expect<link::Answer>(agent->ask(message));
    if (!answer.error.empty()) throw InputError(answer.error);
}

}  // namespace

int ductile_init(int thread_level) {
    return guarded(__func__, [thread_level] { Session::create(thread_level); });
}

int ductile_finalize() { return forward(__func__, &Session::finalize); }

int ductile_next_epoch() {
    return guarded(__func__, [] { return BetweenEpochs().end(Session::get().next_epoch()); });
}

int ductile_should_resize() { return Session::passes_freely() ? 0 : forward(__func__, &Session::should_resize); }

int ductile_resize_pending() { return forward(__func__, &Session::resize_pending); }

int ductile_sync() { return forward(__func__, &Session::sync); }

int ductile_is_fresh() { return forward(__func__, &Session::is_fresh); }

int ductile_is_leaving() { return forward(__func__, &Session::is_leaving); }

int ductile_has_left() { return forward(__func__, &Session::has_left); }

double ductile_time() {
    double seconds = 0;
    const int result = guarded(__func__, [&seconds] { seconds = Session::get().time(); });
    return result < 0 ? result : seconds;
}

int ductile_epoch() { return forward(__func__, &Session::epoch); }

int ductile_member_id() { return forward(__func__, &Session::member_id); }

int ductile_previous_rank() { return forward(__func__, &Session::previous_rank); }

int ductile_request_size(const char* group, const char* sizes) {
    return guarded(__func__, [&] {
        require_argument(sizes, "sizes");
        request(link::RequestSize{.group = group == nullptr ? "" : group, .sizes = sizes});
    });
}

int ductile_tune(const char* settings) {
    return guarded(__func__, [settings] {
        require_argument(settings, "settings");
        request(link::RequestTuning{.settings = settings});
    });
}

int ductile_request_snapshot() {
    return guarded(__func__, [] {
        AgentLink* agent = Session::get().agent();
        if (agent != nullptr && !is_being_verified()) agent->tell(link::RequestSnapshot{});
    });
}

int ductile_group_comm(const char* group, MPI_Comm* comm) {
    return guarded(__func__, [&] {
        require_argument(comm, "comm");
        *comm = Session::get().group_comm(group);
    });
}

int ductile_newcomers_intercomm(MPI_Comm* comm) {
    return guarded(__func__, [comm] {
        require_argument(comm, "comm");
        *comm = Session::get().newcomers_intercomm();
    });
}
