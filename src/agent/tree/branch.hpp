#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/tree/relay.hpp"
#include "io/listener.hpp"
#include "io/uplink.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/tree_messages.hpp"

namespace ductile::agent {

/// An agent's connections: its session with the coordinator, and the I/O around its Relay.
class Branch final : private Relay::Wires {
public:
    /// Connects. `listening_address` says where to take children, and throws Error.
    Branch(io::EventLoop& loop, const io::Contact& pool, std::function<std::string()> listening_address);

    /// Runs the loop until the uplink is stopped. Throws io::Uplink::Lost.
    void run(io::Connection::OnPacket on_packet);
    io::Uplink& uplink() { return uplink_; }

    /// As Node's.
    void send(const Packet& packet, const NodeSet& among);
    void tell(NodeId peer, const Packet& packet);

private:
    void to_parent(const Packet& packet) override { uplink_.send_aside(packet); }
    void to_child(Relay::Way way, const Packet& packet) override { children_.at(way)->send(packet); }

    void receive(const Packet& packet);
    void handle(const OpenPort& order);
    void handle(const MoveTo& order);
    void handle(const Disown& order);
    void admit(std::unique_ptr<io::Connection> connection);
    void hear_child(Relay::Way way, const Packet& packet);
    void drop_child(Relay::Way way);
    void let_children_go();
    void watch_relay();

    io::EventLoop& loop_;
    std::function<std::string()> listening_address_;
    io::Uplink uplink_;
    io::Connection::OnPacket on_packet_;
    NodeId self_ = 0;
    Duration patience_{};         ///< Of a child with its parent.
    std::optional<Relay> relay_;  ///< Once the coordinator has accepted this agent.

    Port port_;
    std::optional<io::Listener> listener_;
    std::map<Relay::Way, std::unique_ptr<io::Connection>> children_;
    Relay::Way last_way_ = 0;
    uint64_t waiting_ = 0;
    uint64_t changes_ = 0;
    Time settled_{};
    io::Watch flush_;
    io::Watch receipts_;
    io::Watch urgent_receipts_;
};

}  // namespace ductile::agent
