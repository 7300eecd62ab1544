#include <ductile/ductile.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/session.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

static_assert(DUCTILE_RESERVATION_FAILED - DUCTILE_OFFER == static_cast<int>(link::EventKind::reservation_failed),
              "the public kinds follow the order of the link's");

Time deadline_after(double seconds) {
    if (!(seconds >= 0))
        throw InputError("the timeout is " + std::to_string(seconds) + "; pass 0 or more seconds, or INFINITY");
    constexpr double century = 3.2e9;
    return monotonic_now() +
           std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(seconds, century)));
}

/// Nothing when the deadline comes first, or no more events can come.
std::optional<link::Event> receive_event(int socket, Time deadline) {
    constexpr size_t largest_datagram = size_t{256} << 10;
    while (link::wait_until(socket, POLLIN, deadline)) {
        std::string frame(largest_datagram, '\0');
        const ssize_t length = ::recv(socket, frame.data(), frame.size(), MSG_DONTWAIT);
        if (length == 0) break;
        // Another thread may have taken it.
        if (length < 0 && errno == EAGAIN) continue;
        if (length < 0) throw_errno("cannot receive an event");
        frame.resize(static_cast<size_t>(length));
        return AgentLink::expect<link::Event>(
            {.packet = from_frame(std::string_view(frame).substr(frame_header_bytes))});
    }
    return std::nullopt;
}

ductile_event to_public(const link::Event& event) {
    ductile_event result{.kind = static_cast<ductile_event_kind>(DUCTILE_OFFER + static_cast<int>(event.kind)),
                         .slots = event.slots,
                         .id = event.id,
                         .seconds = std::max(0.0, to_seconds(event.deadline - monotonic_now()))};
    constexpr size_t room = sizeof result.text - 1;
    const std::string text = event.text.size() <= room ? event.text : event.text.substr(0, room - 3) + "...";
    text.copy(static_cast<char*>(result.text), room);
    return result;
}

std::atomic<int> last_reservation{0};

void tell_pool(const Packet& message) {
    AgentLink* agent = Session::get().agent();
    if (agent == nullptr) throw InputError("there is no pool with slots to give; start the job with `ductile run`");
    agent->tell(message);
}

}  // namespace

int ductile_listen() {
    return guarded(__func__, [] {
        if (AgentLink* agent = Session::get().agent()) agent->tell(link::Listen{});
    });
}

int ductile_event_fd() {
    return guarded(__func__, [] { return Session::get().event_socket(); });
}

int ductile_next_event(ductile_event* event, double timeout_s) {
    return guarded(__func__, [&] {
        require_argument(event, "event");
        const auto received = receive_event(Session::get().event_socket(), deadline_after(timeout_s));
        if (received) *event = to_public(*received);
        return received.has_value();
    });
}

int ductile_bid(int64_t offer, int slots, double gain) {
    return guarded(__func__, [&] {
        if (slots < 1)
            throw InputError("cannot bid for " + std::to_string(slots) +
                             " slots; bid for 1 or more, or call ductile_decline");
        if (!std::isfinite(gain) || gain <= 0) {
            throw InputError("the gain is " + std::to_string(gain) +
                             "; pass the expected speed-up, such as 1.5, or 1.0 for none");
        }
        tell_pool(link::Bid{.offer = offer, .slots = slots, .gain = gain});
    });
}

int ductile_decline(int64_t offer) {
    return guarded(__func__, [offer] { tell_pool(link::Bid{.offer = offer}); });
}

int ductile_reserve(int slots) {
    return guarded(__func__, [slots] {
        if (slots < 1) throw InputError("cannot reserve " + std::to_string(slots) + " slots; ask for 1 or more");
        const int reservation = ++last_reservation;
        tell_pool(link::Reserve{.reservation = reservation, .slots = slots});
        return reservation;
    });
}

int ductile_unreserve(int reservation) {
    return guarded(__func__, [reservation] {
        if (reservation < 1 || reservation > last_reservation) {
            throw InputError("this process has made no reservation " + std::to_string(reservation));
        }
        tell_pool(link::Reserve{.reservation = reservation});
    });
}
