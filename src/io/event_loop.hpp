#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/duration.hpp"

namespace ductile::io {

using Callback = std::function<void()>;

/// Keeps a callback registered. Destroying or replacing it cancels the callback, also from within that callback.
/// It must not outlive its loop, nor the descriptor that it watches.
class [[nodiscard]] Watch {
public:
    Watch() = default;
    explicit Watch(std::shared_ptr<void> registration) : registration_(std::move(registration)) {}
    Watch(Watch&&) noexcept = default;
    Watch& operator=(Watch&&) noexcept = default;

    explicit operator bool() const { return registration_ != nullptr; }
    void cancel() { registration_.reset(); }

private:
    std::shared_ptr<void> registration_;
};

/// Calls back, one at a time, on the thread that runs it. Only `post` may be called from other threads.
/// Making a loop sets SIGPIPE to be ignored; children do not inherit that.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    /// Until `stop`. An exception that leaves a callback is thrown from here. Not for use within a callback.
    void run();
    /// Like `run`, until `done`, which is asked after each round of callbacks. False after `timeout` or `stop`.
    bool run_until(const std::function<bool()>& done, Duration timeout);
    /// Ends the present run, or else the next.
    void stop();

    /// Once. Time for which this process is frozen does not count. The Watch stays true after it has fired.
    Watch after(Duration delay, Callback callback);
    Watch every(Duration interval, Callback callback);
    /// These call back for as long as the condition holds. Regular files and /dev/null are always ready.
    Watch when_readable(int fd, Callback callback);
    Watch when_writable(int fd, Callback callback);
    /// The signal's earlier disposition returns when its last Watch goes.
    Watch on_signal(int signal, Callback callback);

    /// Has the loop call this soon; posts keep their order.
    void post(Callback callback);

    /// Runs `work`. An exception that leaves it goes to `on_error` and no further, and so does one that leaves a
    /// callback for which it made a Watch, and so on from there.
    void confine(std::function<void(const std::string& cause)> on_error, const Callback& work);
    /// The callback, confined as the present one is, for `post`.
    Callback keep_confined(Callback callback);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace ductile::io
