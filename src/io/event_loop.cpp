#include "io/event_loop.hpp"

#include <event2/event.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/countdown.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "io/signal_notice.hpp"

namespace ductile::io {
namespace {

timeval to_timeval(Duration duration) {
    const auto microseconds = std::max(duration, Duration::zero()).count();
    return {.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000};
}

event_base* make_base() {
    const std::unique_ptr<event_config, decltype(&event_config_free)> config(event_config_new(), event_config_free);
    // Without these, timers follow a coarse clock read at the start of a round, and may fire early.
    event_config_set_flag(config.get(), EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                            EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    event_base* base = event_base_new_with_config(config.get());
    if (base == nullptr) throw_errno("cannot make an event loop");
    return base;
}

/// One libevent event. Exceptions must not pass through libevent, so they are put aside for `run`.
struct Registration : std::enable_shared_from_this<Registration> {
    std::unique_ptr<event, decltype(&event_free)> handle{nullptr, event_free};
    Callback callback;
    std::exception_ptr* failure = nullptr;
    std::optional<Countdown> countdown;

    static void fire(evutil_socket_t /*fd*/, short /*what*/, void* argument) {
        const auto self = static_cast<Registration*>(argument)->shared_from_this();
        if (self->countdown && !self->countdown->is_over()) {
            const timeval step = to_timeval(self->countdown->step());
            event_add(self->handle.get(), &step);
            return;
        }
        try {
            self->callback();
        } catch (...) {
            *self->failure = std::current_exception();
            event_base_loopbreak(event_get_base(self->handle.get()));
        }
    }
};

/// A callback that runs keeps its registration alive. But once its Watch has gone, it may close the descriptor, and
/// epoll could then no longer be told to forget that.
struct Interest {
    explicit Interest(std::shared_ptr<Registration> held) : registration(std::move(held)) {}
    Interest(const Interest&) = delete;
    Interest& operator=(const Interest&) = delete;
    ~Interest() { event_del(registration->handle.get()); }

    std::shared_ptr<Registration> registration;
};

/// All of a loop's watches for one signal.
struct SignalWatchers {
    explicit SignalWatchers(int signal) : notice(signal) {}

    SignalNotice notice;
    std::vector<std::weak_ptr<Callback>> callbacks;
    Watch readable;
};

struct SignalRegistration {
    std::shared_ptr<SignalWatchers> watchers;
    std::shared_ptr<Callback> callback;
};

}  // namespace

struct EventLoop::State {
    std::unique_ptr<event_base, decltype(&event_base_free)> base{make_base(), event_base_free};
    Descriptor probe{epoll_create1(EPOLL_CLOEXEC)};
    std::exception_ptr failure;
    bool stopping = false;
    std::map<int, std::weak_ptr<SignalWatchers>> signals;

    Descriptor wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    Watch woken;
    std::mutex mutex;
    std::deque<Callback> posted;

    using Confinement = std::shared_ptr<const std::function<void(const std::string&)>>;
    Confinement confinement;  ///< Of the callback that runs.

    void run_in(const Confinement& inner, const Callback& work) {
        const Confinement outer = std::exchange(confinement, inner);
        try {
            work();
        } catch (const std::exception& error) {
            confinement = outer;
            (*inner)(error.what());
        }
        confinement = outer;
    }

    Callback keep_confined(Callback callback) {
        if (!confinement) return callback;
        return [this, inner = confinement, callback = std::move(callback)] { run_in(inner, callback); };
    }

    Watch add(int fd, short what, const timeval* delay, Callback callback, std::optional<Countdown> countdown = {}) {
        auto registration = std::make_shared<Registration>();
        registration->callback = keep_confined(std::move(callback));
        registration->countdown = countdown;
        registration->failure = &failure;
        registration->handle.reset(event_new(base.get(), fd, what, Registration::fire, registration.get()));
        if (!registration->handle || event_add(registration->handle.get(), delay) != 0) {
            throw_errno("cannot watch descriptor " + std::to_string(fd));
        }
        return Watch(std::make_shared<Interest>(std::move(registration)));
    }

    Watch when_ready(int fd, short what, Callback callback) {
        // epoll refuses what never blocks. libevent takes a period of zero for none.
        constexpr timeval at_once{.tv_sec = 0, .tv_usec = 1};
        if (epoll_ctl(probe.get(), EPOLL_CTL_DEL, fd, nullptr) != 0 && errno == EPERM) {
            return add(-1, EV_PERSIST, &at_once, std::move(callback));
        }
        return add(fd, static_cast<short>(what | EV_PERSIST), nullptr, std::move(callback));
    }

    void run_posted() {
        eventfd_t count = 0;
        eventfd_read(wake.get(), &count);
        for (; count > 0; --count) {
            std::unique_lock lock(mutex);
            const Callback callback = std::move(posted.front());
            posted.pop_front();
            lock.unlock();
            try {
                callback();
            } catch (...) {
                eventfd_write(wake.get(), count - 1);
                throw;
            }
        }
    }

    void run_round() {
        if (event_base_loop(base.get(), EVLOOP_ONCE) < 0) throw_errno("the event loop failed");
        if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
    }
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
    if (!state_->wake || !state_->probe) throw_errno("cannot make an event loop");
    if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) throw_errno("cannot ignore SIGPIPE");
    state_->woken = when_readable(state_->wake.get(), [this] { state_->run_posted(); });
}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
    while (!std::exchange(state_->stopping, false)) state_->run_round();
}

bool EventLoop::run_until(const std::function<bool()>& done, Duration timeout) {
    bool late = false;
    const Watch deadline = after(timeout, [&late] { late = true; });
    while (!done()) {
        if (late || std::exchange(state_->stopping, false)) return false;
        state_->run_round();
    }
    return true;
}

void EventLoop::stop() {
    state_->stopping = true;
    event_base_loopbreak(state_->base.get());
}

Watch EventLoop::after(Duration delay, Callback callback) {
    const Countdown countdown(delay);
    const timeval step = to_timeval(countdown.step());
    return state_->add(-1, 0, &step, std::move(callback), countdown);
}

Watch EventLoop::every(Duration interval, Callback callback) {
    const timeval time = to_timeval(std::max(interval, Duration(1)));
    return state_->add(-1, EV_PERSIST, &time, std::move(callback));
}

Watch EventLoop::when_readable(int fd, Callback callback) {
    return state_->when_ready(fd, EV_READ, std::move(callback));
}

Watch EventLoop::when_writable(int fd, Callback callback) {
    return state_->when_ready(fd, EV_WRITE, std::move(callback));
}

Watch EventLoop::on_signal(int signal, Callback callback) {
    auto watchers = state_->signals[signal].lock();
    if (!watchers) {
        watchers = std::make_shared<SignalWatchers>(signal);
        state_->signals[signal] = watchers;
        watchers->readable = when_readable(watchers->notice.fd(), [weak = std::weak_ptr(watchers)] {
            const auto self = weak.lock();
            self->notice.clear();
            // A copy, since callbacks add and remove watches.
            for (const auto& entry : std::vector(self->callbacks)) {
                if (const auto alive = entry.lock()) (*alive)();
            }
        });
    }
    auto shared_callback = std::make_shared<Callback>(keep_confined(std::move(callback)));
    std::erase_if(watchers->callbacks, [](const auto& entry) { return entry.expired(); });
    watchers->callbacks.emplace_back(shared_callback);
    return Watch(
        std::make_shared<SignalRegistration>(SignalRegistration{std::move(watchers), std::move(shared_callback)}));
}

void EventLoop::post(Callback callback) {
    const std::lock_guard lock(state_->mutex);
    state_->posted.push_back(std::move(callback));
    eventfd_write(state_->wake.get(), 1);
}

void EventLoop::confine(std::function<void(const std::string& cause)> on_error, const Callback& work) {
    state_->run_in(std::make_shared<const decltype(on_error)>(std::move(on_error)), work);
}

Callback EventLoop::keep_confined(Callback callback) { return state_->keep_confined(std::move(callback)); }

}  // namespace ductile::io
