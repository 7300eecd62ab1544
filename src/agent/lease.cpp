#include "agent/lease.hpp"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "io/dial.hpp"
#include "io/session_messages.hpp"

namespace ductile::agent {
namespace {

constexpr int beats_per_timeout = 10;
/// The rest of the silence timeout is for the ranks to die.
constexpr int beats_per_lease = 8;
/// A coordinator that returns is to be found well within its allowance.
constexpr Duration longest_pause = std::chrono::milliseconds(500);

}  // namespace

class Lease::State {
public:
    explicit State(Terms terms) : terms_(std::move(terms)) {
        // A host that sleeps is silent to a coordinator elsewhere, but not to one that sleeps with it.
        sigevent death{};
        death.sigev_notify = SIGEV_SIGNAL;
        death.sigev_signo = SIGKILL;
        if (::timer_create(is_local() ? CLOCK_MONOTONIC : CLOCK_BOOTTIME, &death, &timer_) != 0) {
            throw_errno("cannot make a timer for the agent's lease");
        }
    }

    void set_strict(bool is_strict) {
        const std::lock_guard lock(mutex_);
        if (std::exchange(is_strict_, is_strict) != is_strict) set_timer();
    }

    void keep() {
        sigset_t all;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
        try {
            const io::Watch beats = loop_.every(interval_, [this] { beat(); });
            connect(io::dial(loop_, terms_.contact));
            has_begun_ = true;
            terms_.on_begun();
            while (true) connection_ ? loop_.run() : knock();
        } catch (const std::exception& error) {
            connection_.reset();
            terms_.on_lapsed(error.what());
        }
    }

private:
    bool is_local() const { return !terms_.contact.socket.empty(); }

    void connect(std::unique_ptr<io::Connection> connection) {
        connection_ = std::move(connection);
        connection_->start(
            [](const Packet& packet) {
                if (const auto ended = packet.as<io::SessionEnded>()) throw Error(ended->cause);
            },
            [this](const std::string& cause) {
                was_hung_up_on_ = cause == io::closed_by_peer;
                connection_.reset();
                loop_.stop();
            });
        sent_ = monotonic_now();
        connection_->send(io::Pulse{terms_.token});
    }

    void knock() {
        const Time began = monotonic_now();
        try {
            return connect(io::dial(loop_, terms_.contact, io::return_allowance));
        } catch (const io::Unreachable& error) {
            // A firewall may refuse too, but it lets the connection before that fall silent.
            if (error.is_refused && was_hung_up_on_) renew(began + io::return_allowance);
        }
        loop_.run_until([] { return false; }, std::min(interval_, longest_pause));
    }

    void beat() {
        const Time now = monotonic_now();
        const Duration held_up = now - std::exchange(last_beat_, now) - interval_;
        if (connection_ && connection_->is_delivered()) {
            renew(std::exchange(sent_, now));
            connection_->send(io::Beat{});
        }
        // Before it has begun, the node has no ranks.
        if (is_local() || !has_begun_) renew(now);

        const std::lock_guard lock(mutex_);
        if (!is_strict_ && held_up > interval_) expiry_ += held_up;
        if (now + interval_ < expiry_) return;
        throw Error("nothing was heard from its host for most of the --silence-timeout of " +
                    format_duration(terms_.silence_timeout));
    }

    void renew(Time proven) {
        const std::lock_guard lock(mutex_);
        expiry_ = std::max(expiry_, proven + interval_ * beats_per_lease);
        if (is_strict_) set_timer();
    }

    void set_timer() {
        itimerspec setting{};
        if (is_strict_) {
            const auto left = std::max(expiry_ - monotonic_now(), Duration(1)).count();
            setting.it_value = {.tv_sec = left / 1'000'000, .tv_nsec = left % 1'000'000 * 1000};
        }
        ::timer_settime(timer_, 0, &setting, nullptr);
    }

    const Terms terms_;
    const Duration interval_ = terms_.silence_timeout / beats_per_timeout;

    // Only the thread uses these.
    io::EventLoop loop_;
    std::unique_ptr<io::Connection> connection_;
    bool has_begun_ = false;
    bool was_hung_up_on_ = false;
    Time sent_{};
    Time last_beat_ = monotonic_now();

    std::mutex mutex_;
    timer_t timer_{};
    bool is_strict_ = false;
    Time expiry_ = last_beat_ + interval_ * beats_per_lease;
};

Lease::Lease(Terms terms) : state_(std::make_shared<State>(std::move(terms))) {
    std::thread([state = state_] { state->keep(); }).detach();
}

void Lease::set_strict(bool is_strict) { state_->set_strict(is_strict); }

}  // namespace ductile::agent
