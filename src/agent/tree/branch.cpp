#include "agent/tree/branch.hpp"

#include <algorithm>

#include "io/sockets.hpp"

namespace ductile::agent {
namespace {

using namespace std::chrono_literals;

/// After the last answer that came. Only a fault, or a node that is far behind, makes any wait so long.
constexpr Duration gathering_time = 1500ms;
/// A node that has just moved here may have given its answer on its former way.
constexpr Duration gathering_time_after_move = 50ms;
constexpr Duration settling_time = 5s;
constexpr Duration between_receipts = 2s;
constexpr Duration urgent_receipt_time = 20ms;

/// Two of these can pass before an agent behind a silent one is back, and a job's end waits only 20 s for its nodes.
Duration patience_with_parent(Duration silence_timeout) { return std::clamp<Duration>(silence_timeout / 6, 1s, 5s); }

}  // namespace

Branch::Branch(io::EventLoop& loop, const io::Contact& pool, std::function<std::string()> listening_address)
    : loop_(loop),
      listening_address_(std::move(listening_address)),
      uplink_(loop, pool,
              {.is_session = true,
               .on_break =
                   [this] {
                       if (relay_) let_children_go();
                   },
               .sift = [this](const Packet& packet) { return relay_ ? relay_->from_parent(packet) : packet; },
               .pass_receipt =
                   [this](const io::Receipt& receipt) {
                       relay_.value().from_self(receipt);
                       watch_relay();
                   }}) {}

void Branch::run(io::Connection::OnPacket on_packet) {
    on_packet_ = std::move(on_packet);
    uplink_.run([this](const Packet& packet) { receive(packet); });
}

void Branch::send(const Packet& packet, const NodeSet& among) {
    if (!relay_) return uplink_.send(packet);
    uplink_.keep(packet);
    // The only agent of its branch has nobody to wait for.
    relay_->from_self(packet, children_.empty() && !uplink_.has_parent() ? NodeSet() : among);
    watch_relay();
}

void Branch::tell(NodeId peer, const Packet& packet) {
    if (peer == self_) return loop_.post([this, packet] { receive(packet); });
    relay_.value().pass_sideways({peer, packet});
}

void Branch::receive(const Packet& packet) {
    if (packet.dispatch<OpenPort, MoveTo, Disown>([this](const auto& order) { handle(order); })) return;
    if (const auto accepted = packet.as<AgentAccepted>()) {
        self_ = accepted->id;
        patience_ = patience_with_parent(accepted->silence_timeout);
        let_children_go();
    }
    on_packet_(packet);
}

void Branch::handle(const OpenPort& /*order*/) {
    port_.node = self_;
    try {
        if (!listener_) {
            Descriptor socket = io::listen_tcp(listening_address_());
            port_ = {self_, io::addresses_of(socket.get()), io::generate_key()};
            listener_.emplace(loop_, std::move(socket), io::Tls(io::Tls::Side::server, port_.key),
                              io::Listener::Handlers{[this](auto connection) { admit(std::move(connection)); },
                                                     [](const auto& /*peer*/, const auto& /*cause*/) {}});
        }
    } catch (const Error&) {
        port_.addresses.clear();  // Others become parents instead.
    }
    tell(io::Sideways::coordinator, port_);
}

void Branch::handle(const MoveTo& order) {
    uplink_.move({.node = self_,
                  .parent = order.parent.node,
                  .contact = {.addresses = order.parent.addresses, .key = order.parent.key},
                  .patience = patience_,
                  .on_failed = [this](const std::string& cause) {
                      tell(io::Sideways::coordinator, Stayed{self_, cause});
                  }});
}

void Branch::handle(const Disown& order) {
    if (const auto way = relay_.value().way_to(order.child)) drop_child(*way);
}

void Branch::admit(std::unique_ptr<io::Connection> connection) {
    const Relay::Way way = ++last_way_;
    children_.emplace(way, std::move(connection))
        .first->second->start([this, way](const Packet& packet) { hear_child(way, packet); },
                              [this, way](const std::string& /*cause*/) { drop_child(way); });
}

void Branch::hear_child(Relay::Way way, const Packet& packet) {
    if (packet.is<io::Receipt>()) {
        // A child that gets no answer tries the coordinator itself, which may be only this agent's way that is cut.
        if (uplink_.silence() <= patience_) to_child(way, io::Receipt{});
        return;
    }
    std::optional<io::Sideways> own;
    try {
        if (const auto sifted = relay_.value().from_child(way, packet)) own = sifted->as<io::Sideways>();
    } catch (const Error&) {
        return drop_child(way);
    }
    watch_relay();
    if (own) receive(own->packet.open());
}

void Branch::drop_child(Relay::Way way) {
    relay_.value().child_closed(way);
    children_.erase(way);
    watch_relay();
}

/// What they have sent may be lost with this agent's connection, so each has to attach again.
void Branch::let_children_go() {
    children_.clear();
    waiting_ = changes_ = 0;
    relay_.emplace(static_cast<Wires&>(*this), self_);
    receipts_ = loop_.every(between_receipts, [this] { relay_.value().pass_receipts(); });
}

void Branch::watch_relay() {
    if (relay_.value().has_urgent_receipts() && !urgent_receipts_) {
        urgent_receipts_ = loop_.after(urgent_receipt_time, [this] {
            relay_.value().pass_receipts();
            urgent_receipts_.cancel();
        });
    }
    const bool has_changed = std::exchange(changes_, relay_.value().changes()) != relay_.value().changes();
    if (has_changed) settled_ = monotonic_now() + settling_time;
    const uint64_t waiting = relay_.value().waiting();
    if (std::exchange(waiting_, waiting) == waiting && !has_changed) return;
    const Duration time = monotonic_now() < settled_ ? gathering_time_after_move : gathering_time;
    flush_ = waiting == 0 ? io::Watch() : loop_.after(time, [this] { relay_.value().flush(); });
}

}  // namespace ductile::agent
