#include "io/connection.hpp"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "base/error.hpp"
#include "io/stream.hpp"

namespace ductile::io {
namespace {

/// The one message that every version must be able to read.
struct Greeting {
    int version = protocol_version;
    DUCTILE_RECORD("ductile", version)
};
constexpr size_t max_greeting_bytes = 256;

/// The kind of a frame whose body goes in front of the next one's.
constexpr const char* part_kind = "part";
constexpr size_t part_bytes = max_frame_bytes / 2;

/// A buffer that one large message has grown is given back.
void empty_out(std::string& buffer) {
    constexpr size_t kept_capacity = 16384;
    if (buffer.capacity() > kept_capacity) std::string().swap(buffer);
    buffer.clear();
}

}  // namespace

std::string to_frames(const Packet& packet) {
    if (packet.body().size() <= part_bytes) return to_frame(packet);
    std::string frames;
    std::string_view rest = packet.body();
    for (; rest.size() > part_bytes; rest.remove_prefix(part_bytes)) {
        frames += to_frame({part_kind, std::string(rest.substr(0, part_bytes))});
    }
    return frames += to_frame({packet.kind(), std::string(rest)});
}

/// Each entry from the loop holds a reference, so a callback may destroy the Connection.
class Connection::State : public std::enable_shared_from_this<State> {
public:
    State(EventLoop& loop, std::unique_ptr<Stream> stream, Callback on_greeted, OnClosed on_refused)
        : loop_(loop),
          stream_(std::move(stream)),
          on_greeted_(std::move(on_greeted)),
          on_closed_(std::move(on_refused)) {}

    void greet(Duration timeout) {
        output_ = to_frame(Greeting{});
        listen();
        soon_ = loop_.after({}, entry(&State::receive));
        deadline_ = loop_.after(timeout, [this, timeout] {
            const auto self = shared_from_this();
            receive();  // It may be this process that was held up.
            if (phase_ > Phase::greeting) return;
            fail(fmt::format("it said nothing, or too little, within {}", format_duration(timeout)));
        });
    }

    void start(OnPacket on_packet, OnClosed on_closed) {
        on_packet_ = std::move(on_packet);
        on_closed_ = std::move(on_closed);
        if (phase_ != Phase::held) return;
        phase_ = Phase::open;
        listen();
        soon_ = loop_.after({}, entry(&State::deliver));
    }

    void send(std::string_view frame) {
        if (phase_ >= Phase::closing || !can_write_) return;
        if (backlog() == 0 && phase_ != Phase::handshake) frame.remove_prefix(write(frame));
        if (frame.empty()) return;
        output_ += frame;
        if (phase_ != Phase::handshake) wait_until_writable();
    }

    void close(Callback done, Duration patience) {
        const bool is_over = phase_ == Phase::closed;
        phase_ = Phase::closing;
        on_closed_ = [done = std::move(done)](const std::string& /*cause*/) { done(); };
        deadline_ = loop_.after(is_over ? Duration{} : patience, entry(&State::finish_closing));
        if (is_over) return;
        listen();
        flush();
    }

    void stop() {
        phase_ = Phase::closed;
        for (Watch* watch : {&readable_, &writable_, &deadline_, &soon_}) watch->cancel();
    }

    size_t backlog() const { return output_.size() - written_; }
    bool is_delivered() const {
        int waiting = 0;
        // A connection that was reset has nothing waiting either, but it has an error to report.
        pollfd broken{.fd = stream_->fd()};
        return phase_ == Phase::open && can_write_ && backlog() == 0 && ioctl(stream_->fd(), SIOCOUTQ, &waiting) == 0 &&
               waiting == 0 && poll(&broken, 1, 0) == 0;
    }
    int fd() const { return stream_->fd(); }
    const std::string& peer() const { return stream_->peer(); }

private:
    enum class Phase { handshake, greeting, held, open, closing, closed };

    Callback entry(void (State::*step)()) {
        return [this, step] { (*shared_from_this().*step)(); };
    }

    void listen() {
        if (!readable_) readable_ = loop_.when_readable(stream_->fd(), entry(&State::receive));
    }

    void receive() {
        if (phase_ == Phase::held) return;
        std::array<char, 65536> buffer;  // NOLINT(*-member-init): filled by read
        size_t count = 0;
        try {
            if (phase_ == Phase::handshake) {
                if (!stream_->handshake()) return;
                phase_ = Phase::greeting;
                flush();
            }
            count = stream_->read(buffer);
        } catch (const Error& error) {
            const std::string cause = error.what();
            deliver();  // What came with the greeting may still be here.
            if (phase_ != Phase::closed) fail(cause);
            return;
        }
        if (count == 0 || phase_ == Phase::closing) return;
        input_.append(buffer.data(), count);
        if (phase_ == Phase::greeting) {
            read_greeting();
        } else {
            deliver();
        }
    }

    std::optional<Packet> next_packet(size_t limit) {
        const std::string_view rest = std::string_view(input_).substr(consumed_);
        if (rest.size() >= frame_header_bytes) {
            const size_t length = frame_length(rest, limit);
            if (rest.size() >= frame_header_bytes + length) {
                consumed_ += frame_header_bytes + length;
                return from_frame(rest.substr(frame_header_bytes, length));
            }
            input_.reserve(consumed_ + frame_header_bytes + length);
        }
        input_.erase(0, std::exchange(consumed_, 0));
        if (input_.empty()) empty_out(input_);
        return std::nullopt;
    }

    void read_greeting() {
        std::optional<Greeting> greeting;
        try {
            const std::optional<Packet> packet = next_packet(max_greeting_bytes);
            if (!packet) return;
            greeting = packet->as<Greeting>();
        } catch (const Error&) {
            greeting.reset();
        }
        if (!greeting) return fail("its greeting is garbled: it does not speak Ductile's protocol");
        if (greeting->version != protocol_version) {
            return fail(fmt::format("it speaks protocol version {}, not {}; use the same Ductile on every host",
                                    greeting->version, protocol_version));
        }
        phase_ = Phase::held;
        readable_.cancel();
        deadline_.cancel();
        std::exchange(on_greeted_, nullptr)();
    }

    void deliver() {
        while (phase_ == Phase::open) {
            std::optional<Packet> packet;
            try {
                packet = next_packet(max_frame_bytes);
            } catch (const Error& error) {
                return fail(error.what());
            }
            if (!packet) return;
            if (packet->kind() == part_kind) {
                parts_ += packet->body();
                continue;
            }
            if (!parts_.empty()) packet = Packet(packet->kind(), std::exchange(parts_, {}) + packet->body());
            OnPacket{on_packet_}(*packet);  // A copy: it may call `start` again.
        }
    }

    /// Gives how much is dealt with. After a failure that is all of it: what the other side said last is still to be
    /// read, and the reader then meets the cause.
    size_t write(std::string_view data) {
        size_t done = 0;
        try {
            for (size_t count = 1; count > 0 && done < data.size(); done += count) {
                count = stream_->write(data.substr(done));
            }
        } catch (const Error&) {
            can_write_ = false;
            return data.size();
        }
        return done;
    }

    void flush() {
        written_ += write(std::string_view(output_).substr(written_));
        if (backlog() > 0) return wait_until_writable();
        written_ = 0;
        empty_out(output_);
        writable_.cancel();
        if (phase_ != Phase::closing) return;
        shutdown(stream_->fd(), SHUT_WR);
        if (stream_->may_close_first()) soon_ = loop_.after({}, entry(&State::finish_closing));
    }

    void wait_until_writable() {
        if (written_ > backlog()) output_.erase(0, std::exchange(written_, 0));
        if (!writable_) writable_ = loop_.when_writable(stream_->fd(), entry(&State::flush));
    }

    void finish_closing() { fail({}); }

    void fail(const std::string& cause) {
        stop();
        shutdown(stream_->fd(), SHUT_RDWR);
        std::exchange(on_closed_, nullptr)(cause);
    }

    EventLoop& loop_;
    std::unique_ptr<Stream> stream_;
    Phase phase_ = Phase::handshake;
    Callback on_greeted_;
    OnPacket on_packet_;
    OnClosed on_closed_;

    std::string input_;
    size_t consumed_ = 0;
    std::string parts_;
    std::string output_;
    size_t written_ = 0;
    bool can_write_ = true;

    Watch readable_;
    Watch writable_;
    Watch deadline_;  ///< Of the greeting or the closing.
    Watch soon_;
};

Connection::Connection(EventLoop& loop, std::unique_ptr<Stream> stream, Duration timeout, Callback on_greeted,
                       OnClosed on_refused)
    : state_(std::make_shared<State>(loop, std::move(stream), std::move(on_greeted), std::move(on_refused))) {
    state_->greet(timeout);
}

Connection::~Connection() { state_->stop(); }

void Connection::start(OnPacket on_packet, OnClosed on_closed) {
    state_->start(std::move(on_packet), std::move(on_closed));
}
void Connection::send_frame(std::string_view frame) { state_->send(frame); }
size_t Connection::backlog() const { return state_->backlog(); }
bool Connection::is_delivered() const { return state_->is_delivered(); }
int Connection::fd() const { return state_->fd(); }
void Connection::close(Callback done, Duration patience) { state_->close(std::move(done), patience); }
const std::string& Connection::peer() const { return state_->peer(); }

void Connection::break_when_cut_off(std::chrono::seconds probe, Duration patience) {
    const auto set = [this](int level, int option, int64_t wanted, int most) {
        const int value = static_cast<int>(std::min<int64_t>(wanted, most));
        setsockopt(fd(), level, option, &value, sizeof value);
    };
    constexpr int longest_probe = 32767;
    set(IPPROTO_TCP, TCP_KEEPIDLE, probe.count(), longest_probe);
    set(IPPROTO_TCP, TCP_KEEPINTVL, probe.count(), longest_probe);
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, patience / std::chrono::milliseconds(1), INT_MAX);
    set(SOL_SOCKET, SO_KEEPALIVE, 1, 1);
}

}  // namespace ductile::io
