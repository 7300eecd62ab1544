#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "io/event_loop.hpp"

namespace ductile::agent {

/// Work that would block the agent's loop, on a thread of its own. Nobody ever waits for that thread, since a disk may
/// hang for good.
class BackgroundTask {
public:
    /// Must not throw, and must own all that it touches. The loop calls what it returns, if that is not empty.
    using Work = std::function<io::Callback(const std::atomic<bool>& is_cancelled)>;

    BackgroundTask(io::EventLoop& loop, Work work);
    /// Cancels the callback. That callback may destroy it.
    ~BackgroundTask();
    BackgroundTask(const BackgroundTask&) = delete;
    BackgroundTask& operator=(const BackgroundTask&) = delete;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Runs `work`, which must not throw, on a thread that takes no signals.
void run_detached(std::function<void()> work);

}  // namespace ductile::agent
