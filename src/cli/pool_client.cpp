#include "cli/pool_client.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/job_names.hpp"
#include "model/pool_state.hpp"

namespace ductile::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration dial_timeout = 10s;

}  // namespace

PoolClient::PoolClient(io::EventLoop& loop, const io::PoolFolder& pool, bool is_session) try
    : pool_(pool), link_(loop, pool.contact(), link_options(is_session)) {
} catch (const Error&) {
    refuse_if_orphaned(pool);
}

io::Uplink::Options PoolClient::link_options(bool is_session) {
    const auto on_away = [this](Duration patience) {
        on_packet_(Notice{
            fmt::format("the coordinator of {0} has died; the job goes on, and waits {1} for `ductile pool start {0}`",
                        pool_.name(), format_duration(patience))});
    };
    const auto on_back = [this] { on_packet_(Notice{fmt::format("the coordinator of {} is back", pool_.name())}); };
    return {.is_session = is_session, .dial_timeout = dial_timeout, .on_away = on_away, .on_back = on_back};
}

Done PoolClient::request(const Packet& request, const io::Connection::OnPacket& on_packet) {
    on_packet_ = on_packet;
    send(request);
    try {
        link_.run([this](const Packet& packet) {
            was_answered_ = packet.is<Done>();
            if (auto done = packet.as<Done>()) return give_up(std::move(*done));
            if (const auto warning = packet.as<io::Warning>()) return on_packet_(Notice{warning->text});
            on_packet_(packet);
        });
    } catch (const io::Uplink::Lost& lost) {
        throw Error(fmt::format("lost the coordinator of {}: {}; {} may say more", pool_.name(), lost.what(),
                                pool_.messages_path()));
    }
    return done_.value();
}

void PoolClient::give_up(Done done) {
    if (done_) return;
    done_ = std::move(done);
    link_.stop();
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

PoolState ask_for_state(const io::PoolFolder& pool, const GetStatus& request) {
    io::EventLoop loop;
    std::optional<PoolState> state;
    const Done done = PoolClient(loop, pool).request(request, [&state](const Packet& packet) {
        if (packet.is<PoolState>()) state = packet.as<PoolState>();
    });
    if (!state) throw Error(fmt::format("the pool {} did not give its state: {}", pool.name(), done.message));
    return std::move(*state);
}

}  // namespace ductile::cli
