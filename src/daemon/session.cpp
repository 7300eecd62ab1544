#include "daemon/session.hpp"

#include <algorithm>

#include "protocol/stream_messages.hpp"

namespace ductile::daemon {

void Session::confirm(uint64_t count) {
    for (; confirmed < count && !unconfirmed.empty(); ++confirmed) unconfirmed.pop_front();
}

uint64_t Session::confirmable() {
    while (!relayed.empty() && relayed.front().outgoing.expired()) relayed.pop_front();
    return relayed.empty() ? received : relayed.front().number;
}

uint64_t Session::withheld_bytes() {
    return confirmable() == received ? 0 : relayed_bytes - relayed.front().bytes_before;
}

bool Session::refill(uint64_t number, const Packet& packet) {
    const auto found = std::ranges::lower_bound(relayed, number, {}, &Relayed::number);
    const auto outgoing = found != relayed.end() && found->number == number ? found->outgoing.lock() : nullptr;
    if (!outgoing || !outgoing->lacks_text) return false;
    *outgoing = {packet};
    return true;
}

bool Session::awaits_text() const {
    return std::ranges::any_of(unconfirmed, [](const auto& outgoing) { return outgoing->lacks_text; });
}

void Session::give_up_text() {
    for (const Relayed& one : relayed) {
        const auto outgoing = one.outgoing.lock();
        if (outgoing && outgoing->lacks_text) *outgoing = {OutputLost{outgoing->packet.as<Output>().value().job}};
    }
}

}  // namespace ductile::daemon
