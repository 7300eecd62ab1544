#include "agent/background_task.hpp"

#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

namespace ductile::agent {

struct BackgroundTask::State {
    std::mutex mutex;  ///< Keeps the loop alive during a post.
    std::atomic<bool> is_cancelled{false};
    io::Callback done;
};

BackgroundTask::BackgroundTask(io::EventLoop& loop, Work work, OnError on_error) : state_(std::make_shared<State>()) {
    io::Callback finish = loop.keep_confined([state = state_] { std::exchange(state->done, nullptr)(); });
    run_detached([&loop, state = state_, finish = std::move(finish), work = std::move(work),
                  on_error = std::move(on_error)]() mutable {
        io::Callback done;
        try {
            // What the work holds is let go before the loop hears of it.
            done = std::exchange(work, nullptr)(state->is_cancelled);
        } catch (const std::exception& error) {
            done = [on_error, cause = std::string(error.what())] { on_error(cause); };
        }
        const std::lock_guard lock(state->mutex);
        if (state->is_cancelled) return;
        state->done = std::move(done);
        loop.post([state, finish] {
            if (!state->is_cancelled) finish();
        });
    });
}

BackgroundTask::~BackgroundTask() {
    const std::lock_guard lock(state_->mutex);
    state_->is_cancelled = true;
}

void run_detached(std::function<void()> work) {
    std::thread([work = std::move(work)] {
        sigset_t all;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
        work();
    }).detach();
}

}  // namespace ductile::agent
