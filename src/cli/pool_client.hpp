#pragma once

#include <optional>

#include "io/pool_folder.hpp"
#include "io/uplink.hpp"
#include "protocol/command_messages.hpp"

namespace ductile {
struct PoolState;
}

namespace ductile::cli {

/// One request to a pool's coordinator. The coordinator has the deadlines for the work; this one notices when the
/// coordinator itself is gone or silent.
class PoolClient {
public:
    /// Connects. Throws Error. As a session, it waits for a coordinator that dies to be started again.
    PoolClient(io::EventLoop& loop, const io::PoolFolder& pool, bool is_session = false);

    /// Runs the loop until the request is done, and passes on each packet before that. Throws Error.
    Done request(const Packet& request, const io::Connection::OnPacket& on_packet);
    /// While the request is under way.
    void send(const Packet& packet) { link_.send(packet); }
    /// Makes the request end with this, without waiting for the coordinator.
    void give_up(Done done);
    bool was_answered() const { return was_answered_; }
    bool awaits_coordinator() const { return link_.is_away(); }

private:
    io::Uplink::Options link_options(bool is_session);

    io::PoolFolder pool_;
    io::Uplink link_;
    io::Connection::OnPacket on_packet_;
    std::optional<Done> done_;
    bool was_answered_ = false;
};

/// Makes a request, prints its notices, its resizes and its result, and gives the exit status.
int carry_out(const io::PoolFolder& pool, const Packet& request);
/// The state of a running pool. Throws Error.
PoolState ask_for_state(const io::PoolFolder& pool, const GetStatus& request = {});

}  // namespace ductile::cli
