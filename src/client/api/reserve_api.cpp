#include <ductile/ductile.h>

#include <atomic>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/session.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

std::atomic<int>& last_reservation() {
    static std::atomic<int> number{0};
    return number;
}

AgentLink& agent() {
    AgentLink* link = Session::get().agent();
    if (link == nullptr) throw InputError("there is no pool to reserve slots in; start the job with `ductile run`");
    return *link;
}

}  // namespace

int ductile_reserve(int slots) {
    return guarded(__func__, [slots] {
        if (slots < 1) throw InputError("cannot reserve " + std::to_string(slots) + " slots; ask for 1 or more");
        const int reservation = ++last_reservation();
        agent().tell(link::Reserve{.reservation = reservation, .slots = slots});
        return reservation;
    });
}

int ductile_unreserve(int reservation) {
    return guarded(__func__, [reservation] {
        if (reservation < 1 || reservation > last_reservation()) {
            throw InputError("this process has made no reservation " + std::to_string(reservation));
        }
        agent().tell(link::Reserve{.reservation = reservation});
    });
}
