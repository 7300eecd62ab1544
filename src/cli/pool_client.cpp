#include "cli/pool_client.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "cli/console.hpp"
#include "io/dial.hpp"
#include "model/pool_state.hpp"

namespace ductile::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration dial_timeout = 10s;
/// Silence is counted in pings and not in time, so that a command which was itself suspended blames nobody.
constexpr int max_unanswered_pings = 15;

}  // namespace

PoolClient::PoolClient(io::EventLoop& loop, const io::PoolFolder& pool, Duration silence_timeout)
    : loop_(loop),
      pool_(pool),
      silence_timeout_(silence_timeout),
      connection_(io::dial(loop, pool.contact(), dial_timeout)) {}

Done PoolClient::request(const Packet& request, const io::Connection::OnPacket& on_packet) {
    connection_->start(
        [this, on_packet](const Packet& packet) {
            unanswered_pings_ = 0;
            if (done_ || packet.is<Ping>()) return;
            was_answered_ = packet.is<Done>();
            if (auto done = packet.as<Done>()) return give_up(std::move(*done));
            on_packet(packet);
        },
        [this](const std::string& cause) {
            if (!done_) throw_lost(cause);
        });
    send(request);
    const io::Watch pings = loop_.every(silence_timeout_ / max_unanswered_pings, [this] { ping(); });
    while (!done_) loop_.run();
    return *done_;
}

void PoolClient::give_up(Done done) {
    if (done_) return;
    done_ = std::move(done);
    loop_.stop();
}

void PoolClient::ping() {
    if (++unanswered_pings_ > max_unanswered_pings) {
        throw_lost("it has not answered for " + format_duration(silence_timeout_));
    }
    send(Ping{});
}

void PoolClient::throw_lost(const std::string& cause) const {
    throw Error(
        fmt::format("lost the coordinator of {}: {}; {} may say more", pool_.name(), cause, pool_.messages_path()));
}

int carry_out(const io::PoolFolder& pool, const Packet& request) {
    io::EventLoop loop;
    const Done done = PoolClient(loop, pool).request(request, [](const Packet& packet) {
        if (const auto notice = packet.as<Notice>()) tell(notice->text);
        if (const auto epoch = packet.as<EpochStarted>(); epoch && epoch->epoch > 0)
            print(describe_resize(*epoch) + '\n');
    });
    if (done.message.empty()) return done.status;
    if (done.status == 0) {
        print(done.message + '\n');
    } else {
        tell(done.message);
    }
    return done.status;
}

PoolState ask_for_state(const io::PoolFolder& pool) {
    io::EventLoop loop;
    std::optional<PoolState> state;
    const Done done = PoolClient(loop, pool).request(GetStatus{}, [&state](const Packet& packet) {
        if (packet.is<PoolState>()) state = packet.as<PoolState>();
    });
    if (!state) throw Error(fmt::format("the pool {} did not give its state: {}", pool.name(), done.message));
    return std::move(*state);
}

}  // namespace ductile::cli
