#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "io/connection.hpp"
#include "io/pool_folder.hpp"
#include "model/command_messages.hpp"

namespace ductile {
struct PoolState;
}

namespace ductile::cli {

/// One request to a pool's coordinator. The coordinator has the deadlines for the work; this one notices when the
/// coordinator itself is gone or silent.
class PoolClient {
public:
    static constexpr Duration usual_silence_timeout = std::chrono::seconds(30);

    /// Connects. Throws Error.
    PoolClient(io::EventLoop& loop, const io::PoolFolder& pool, Duration silence_timeout = usual_silence_timeout);

    /// Runs the loop until the request is done, and passes on each packet before that. Throws Error.
    Done request(const Packet& request, const io::Connection::OnPacket& on_packet);
    /// While the request is under way.
    void send(const Packet& packet) { connection_->send(packet); }
    /// Makes the request end with this, without waiting for the coordinator.
    void give_up(Done done);
    bool was_answered() const { return was_answered_; }

private:
    void ping();
    [[noreturn]] void throw_lost(const std::string& cause) const;

    io::EventLoop& loop_;
    io::PoolFolder pool_;
    Duration silence_timeout_;
    std::unique_ptr<io::Connection> connection_;
    std::optional<Done> done_;
    bool was_answered_ = false;
    int unanswered_pings_ = 0;
};

/// Makes a request, prints its notices, its resizes and its result, and gives the exit status.
int carry_out(const io::PoolFolder& pool, const Packet& request);
/// The state of a running pool. Throws Error.
PoolState ask_for_state(const io::PoolFolder& pool);

}  // namespace ductile::cli
