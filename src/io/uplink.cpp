#include "io/uplink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/dial.hpp"

namespace ductile::io {
namespace {

using namespace std::chrono_literals;

constexpr int questions_per_patience = 15;
constexpr Duration longest_between_questions = 2s;
/// The pause between tries to reach a dead coordinator doubles between these.
constexpr Duration shortest_pause = 20ms;
constexpr Duration longest_pause = 320ms;
constexpr size_t token_digits = 32;

}  // namespace

Uplink::Uplink(EventLoop& loop, Contact contact, Options options)
    : loop_(loop),
      contact_(std::move(contact)),
      options_(std::move(options)),
      token_(options_.is_session ? generate_key().substr(0, token_digits) : ""),
      terms_{.patience = options_.patience},
      connection_(dial(loop, contact_, options_.dial_timeout)) {
    if (contact_.socket.empty()) contact_.addresses = {connection_->peer()};
    if (options_.is_session) connection_->send(Attach{.token = token_});
}

void Uplink::run(Connection::OnPacket on_packet) {
    on_packet_ = std::move(on_packet);
    listen();
    try {
        while (!is_stopped_) is_away() ? await_return() : loop_.run();
    } catch (const Lost&) {
        // The caller may run the loop again.
        is_stopped_ = true;
        questions_.cancel();
        throw;
    }
    questions_.cancel();
}

void Uplink::stop() {
    is_stopped_ = true;
    loop_.stop();
}

void Uplink::send(const Packet& packet) {
    std::string frame = to_frames(packet);
    if (connection_) connection_->send_frame(frame);
    if (options_.is_session) unconfirmed_.push_back(std::move(frame));
}

void Uplink::send_aside(const Packet& packet) {
    if (connection_) connection_->send(packet);
}

void Uplink::listen() {
    connection_->start([this](const Packet& packet) { receive(packet); },
                       [this](const std::string& cause) {
                           if (is_stopped_) return;
                           if (!terms_.may_return) throw Lost(cause);
                           connection_.reset();
                           questions_.cancel();
                           loop_.stop();
                       });
    watch_silence();
}

void Uplink::receive(const Packet& packet) {
    silence_ = {};
    if (is_stopped_) return;
    if (const auto receipt = packet.as<Receipt>()) return confirm(receipt->received);
    if (const auto ended = packet.as<SessionEnded>()) throw Lost(ended->cause);
    if (const auto terms = packet.as<Attached>()) {
        const bool is_again = std::exchange(terms_, *terms).may_return;
        if (is_again) options_.on_back();
        return watch_silence();
    }
    if (const auto sideways = packet.as<Sideways>()) return on_packet_(sideways->packet.open());
    if (packet.is<Warning>()) return on_packet_(packet);
    ++received_;
    bytes_since_receipt_ += packet.body().size();
    if (bytes_since_receipt_ >= bytes_per_receipt) send_receipt(false);
    on_packet_(packet);
}

void Uplink::confirm(uint64_t count) {
    for (; confirmed_ < count && !unconfirmed_.empty(); ++confirmed_) unconfirmed_.pop_front();
}

void Uplink::send_receipt(bool wants_answer) {
    bytes_since_receipt_ = 0;
    connection_->send(Receipt{received_, wants_answer});
}

/// Silence is counted in questions and not in time, so that a process which was itself suspended blames nobody.
void Uplink::watch_silence() {
    silence_ = {};
    const Duration interval = std::min(terms_.patience / questions_per_patience, longest_between_questions);
    questions_ = loop_.every(interval, [this, interval] {
        if (silence_ >= terms_.patience) throw Lost("it has not answered for " + format_duration(terms_.patience));
        silence_ += interval;
        send_receipt(true);
    });
}

void Uplink::await_return() {
    options_.on_away(terms_.patience);
    const Time deadline = monotonic_now() + terms_.patience;
    for (Duration pause = shortest_pause; !is_stopped_; pause = std::min(pause * 2, longest_pause)) {
        try {
            connection_ = dial(loop_, contact_, std::min(options_.dial_timeout, terms_.patience));
            connection_->send(Attach{token_, true, received_, confirmed_});
            for (const std::string& frame : unconfirmed_) connection_->send_frame(frame);
            return listen();
        } catch (const Unreachable& error) {
            if (is_stopped_) return;
            if (monotonic_now() >= deadline) {
                throw Lost(fmt::format("it was not started again within {} (--coordinator-timeout): {}",
                                       format_duration(terms_.patience), error.what()));
            }
        }
        loop_.run_until([this] { return is_stopped_; }, pause);
    }
}

}  // namespace ductile::io
