#include "agent/lease.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "agent/background_task.hpp"
#include "agent/fence.hpp"
#include "base/error.hpp"
#include "io/dial.hpp"
#include "io/session_messages.hpp"

namespace ductile::agent {
namespace {

constexpr int beats_per_timeout = 10;
constexpr int beats_per_lease = 9;
constexpr int beats_to_give_up = 7;
/// A coordinator that returns is to be found well within its allowance.
constexpr Duration longest_pause = std::chrono::milliseconds(500);

class Lease {
public:
    explicit Lease(LeaseTerms terms) : terms_(std::move(terms)) {}

    void release() {
        const std::lock_guard lock(mutex_);
        is_released_ = true;
        fence_.reset();
    }

    void keep() {
        try {
            connect(io::dial(loop_, terms_.contact));
            begin();
            const io::Watch beats = loop_.every(interval_, [this] { beat(); });
            terms_.on_begun();
            while (true) connection_ ? loop_.run() : knock();
        } catch (const std::exception& error) {
            disconnect();
            terms_.on_lapsed(error.what());
        }
    }

private:
    bool is_local() const { return !terms_.contact.socket.empty(); }

    /// The node has no ranks yet, so it needs no proof.
    void begin() {
        last_beat_ = time_since_boot();
        renew(last_beat_ + io::return_allowance);
        raise_fence();
    }

    void connect(std::unique_ptr<io::Connection> connection) {
        connection_ = std::move(connection);
        connection_->break_when_cut_off(timing_.probe, timing_.patience);
        connection_->start(
            [](const Packet& packet) {
                if (const auto ended = packet.as<io::SessionEnded>()) throw Error(ended->cause);
            },
            [this](const std::string& cause) {
                // The coordinator's kernel also hangs up, when a firewall has kept our beats from it for long enough.
                const bool was_heard = is_local() || time_since_boot() - sent_ < timing_.soonest_break() - interval_;
                was_hung_up_on_ = cause == io::closed_by_peer && was_heard;
                disconnect();
                loop_.stop();
            });
        is_known_ = false;
        sent_ = time_since_boot();
        connection_->send(io::Pulse{terms_.token});
    }

    void disconnect() {
        connection_.reset();
        const std::lock_guard lock(mutex_);
        if (fence_) fence_->note_break();
    }

    void knock() {
        const Time began = time_since_boot();
        try {
            return connect(io::dial(loop_, terms_.contact, io::return_allowance));
        } catch (const io::Unreachable& error) {
            // A firewall may refuse too, but it lets the connection before that fall silent.
            if (error.is_refused && was_hung_up_on_) renew(began + io::return_allowance);
        }
        loop_.run_until([] { return false; }, std::min(interval_, longest_pause));
    }

    void beat() {
        const Time now = time_since_boot();
        const Duration held_up = now - std::exchange(last_beat_, now) - interval_;
        if (held_up > interval_) last_hope_ += held_up;
        if (connection_ && connection_->is_delivered()) {
            is_known_ = true;
            renew(std::exchange(sent_, now));
            connection_->send(io::Beat{});
        }
        if (is_local()) renew(now);
        if (now >= last_hope_) {
            throw Error("nothing was heard from its host for most of the --silence-timeout of " +
                        format_duration(terms_.silence_timeout));
        }
        try {
            if (connection_ && is_known_ && now < expiry_) raise_fence();
        } catch (const Error&) {
            return;  // A job has used up the processes or descriptors. The old fence holds, and is only quicker to
                     // kill.
        }
    }

    void renew(Time proven) {
        expiry_ = std::max(expiry_, proven + interval_ * beats_per_lease);
        last_hope_ = std::max(last_hope_, proven + interval_ * beats_to_give_up);
        const std::lock_guard lock(mutex_);
        if (fence_) fence_->extend(expiry_);
    }

    /// The new one stands before the old one goes.
    void raise_fence() {
        const std::lock_guard lock(mutex_);
        if (is_released_ || (fence_ && fence_->is_whole())) return;
        fence_ = std::make_unique<Fence>(connection_->fd(), expiry_);
    }

    const LeaseTerms terms_;
    const Duration interval_ = terms_.silence_timeout / beats_per_timeout;
    const io::HeartbeatTiming timing_{terms_.silence_timeout};

    // Only the thread uses these.
    io::EventLoop loop_;
    std::unique_ptr<io::Connection> connection_;
    bool is_known_ = false;  ///< The connection's Pulse has arrived, so the coordinator closes it before a loss.
    bool was_hung_up_on_ = false;
    Time sent_{};
    Time last_beat_{};
    Time expiry_{};
    Time last_hope_{};  ///< When to give up. The time for which this process was frozen does not count.

    std::mutex mutex_;
    std::unique_ptr<Fence> fence_;
    bool is_released_ = false;
};

}  // namespace

std::function<void()> keep_lease(LeaseTerms terms) {
    const auto lease = std::make_shared<Lease>(std::move(terms));
    run_detached([lease] { lease->keep(); });
    return [lease] { lease->release(); };
}

}  // namespace ductile::agent
