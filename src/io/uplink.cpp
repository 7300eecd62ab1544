#include "io/uplink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/dial.hpp"
#include "io/relay_messages.hpp"

namespace ductile::io {
namespace {

using namespace std::chrono_literals;

constexpr int questions_per_patience = 15;
constexpr int questions_to_a_parent = 3;
/// A receipt through parents only frees memory, and all of a job's nodes would send one after each resize.
constexpr uint64_t packets_per_receipt = 128;
constexpr int questions_per_receipt = 100;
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
      connection_(dial(loop, contact_, options_.dial_timeout)),
      established_(connection_.get()) {
    if (contact_.socket.empty()) contact_.addresses = {connection_->peer()};
    if (options_.is_session) connection_->send(Attach{.token = token_});
}

void Uplink::run(Connection::OnPacket on_packet) {
    on_packet_ = std::move(on_packet);
    listen();
    try {
        while (!is_stopped_) {
            const std::optional<Move> move = std::exchange(move_, std::nullopt);
            if (is_away()) {
                await_return();
            } else {
                move ? go_to_parent(*move) : loop_.run();
            }
        }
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

void Uplink::move(Move move) {
    if (has_parent() || established_ != connection_.get()) return;
    move_ = std::move(move);
    loop_.stop();
}

void Uplink::attach(std::unique_ptr<Connection> connection, const Move* move) {
    if (connection_) earlier_.push_back(std::move(connection_));
    options_.on_break();
    connection_ = std::move(connection);
    received_at_attach_ = received_;
    Attach attach{token_, true, received_, confirmed_, ++attempt_};
    if (move != nullptr) {
        attach.node = move->node;
        attach.parent = move->parent;
        parent_patience_ = move->patience;
    }
    connection_->send(attach);
    for (const std::string& frame : unconfirmed_) connection_->send_frame(frame);
    listen();
}

void Uplink::listen() {
    const Connection* const from = connection_.get();
    connection_->start([this, from](const Packet& packet) { receive(from, packet); },
                       [this, from](const std::string& cause) {
                           if (from == established_) established_ = nullptr;
                           if (is_stopped_ || from != connection_.get()) return;
                           if (!has_parent() && !terms_.may_return) throw Lost(cause);
                           connection_.reset();
                           leave();
                       });
    watch_silence();
}

void Uplink::leave() {
    if (connection_) earlier_.push_back(std::move(connection_));
    parent_patience_.reset();
    options_.on_break();
    questions_.cancel();
    loop_.stop();
}

void Uplink::receive(const Connection* from, const Packet& packet) {
    if (is_stopped_) return;
    if (from == connection_.get()) {
        if (from == established_) silence_ = {};
        if (const auto ended = packet.as<SessionEnded>()) throw Lost(ended->cause);
        if (const auto terms = packet.as<Attached>(); terms && terms->attempt == attempt_) return establish(*terms);
    }
    if (from != established_ || packet.is<Attached>()) return;
    if (const std::optional<Packet> own = options_.sift(packet)) take(*own);
}

void Uplink::establish(const Attached& terms) {
    established_ = connection_.get();
    earlier_.clear();
    if (attempt_ > 0) repeated_ = received_ - received_at_attach_;
    if (std::exchange(terms_, terms).may_return) options_.on_back();
    watch_silence();
}

void Uplink::take(const Packet& packet) {
    if (const auto receipt = packet.as<Receipt>()) return confirm(receipt->received);
    if (const auto sideways = packet.as<Sideways>()) return on_packet_(sideways->packet.open());
    if (packet.is<Warning>()) return on_packet_(packet);
    if (repeated_ > 0) {
        --repeated_;
        return;
    }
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
    if (!has_parent()) return send_aside(Receipt{received_, wants_answer});
    // The parent answers the question itself, so an idle agent costs the coordinator nothing here.
    if (wants_answer) send_aside(Receipt{.wants_answer = true});
    const uint64_t kept = received_ - last_receipt_ + unconfirmed_.size();
    const bool is_due =
        kept >= packets_per_receipt || (kept > 0 && ++questions_since_receipt_ >= questions_per_receipt);
    if (wants_answer && !is_due) return;
    last_receipt_ = received_;
    questions_since_receipt_ = 0;
    options_.pass_receipt({received_, wants_answer});
}

/// Silence is counted in questions and not in time, so that a process which was itself suspended blames nobody.
void Uplink::watch_silence() {
    silence_ = {};
    const Duration patience = parent_patience_.value_or(terms_.patience);
    const int questions = has_parent() ? questions_to_a_parent : questions_per_patience;
    const Duration interval = std::min(patience / questions, longest_between_questions);
    questions_ = loop_.every(interval, [this, interval, patience] {
        if (silence_ + interval / 2 >= patience) {
            if (has_parent()) return leave();
            throw Lost("it has not answered for " + format_duration(patience));
        }
        silence_ += interval;
        send_receipt(true);
    });
}

void Uplink::go_to_parent(const Move& move) {
    try {
        auto connection = dial(loop_, move.contact, move.patience, "its parent");
        if (!is_away()) attach(std::move(connection), &move);
    } catch (const Unreachable& error) {
        move.on_failed(error.what());
    }
}

void Uplink::await_return() {
    options_.on_away(terms_.patience);
    bool is_late = false;
    const Watch deadline = loop_.after(terms_.patience, [&is_late] { is_late = true; });
    for (Duration pause = shortest_pause; !is_stopped_; pause = std::min(pause * 2, longest_pause)) {
        try {
            return attach(dial(loop_, contact_, std::min(options_.dial_timeout, terms_.patience)), nullptr);
        } catch (const Unreachable& error) {
            if (is_stopped_) return;
            if (!terms_.may_return && (error.is_refused || is_late)) throw Lost(error.what());
            if (is_late) {
                throw Lost(fmt::format("it was not started again within {} (--coordinator-timeout): {}",
                                       format_duration(terms_.patience), error.what()));
            }
        }
        loop_.run_until([this] { return is_stopped_; }, pause);
    }
}

}  // namespace ductile::io
