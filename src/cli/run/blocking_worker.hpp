#pragma once

#include <functional>
#include <memory>

#include "io/event_loop.hpp"

namespace ductile::cli {

/// A thread for calls that may block for ever, such as on an inherited stream, whose mode is not ours to change.
/// It has all signals blocked, so the terminal never stops the process on its account.
class BlockingWorker {
public:
    /// Runs on the thread, and may outlive the worker: it must own all that it uses. It gives what the loop then calls.
    using Task = std::function<io::Callback()>;

    explicit BlockingWorker(io::EventLoop& loop);
    /// Does not wait. No further callback is made.
    ~BlockingWorker();
    BlockingWorker(const BlockingWorker&) = delete;
    BlockingWorker& operator=(const BlockingWorker&) = delete;

    /// Tasks run in order.
    void add(Task task);

private:
    struct Shared;
    static void work(const std::shared_ptr<Shared>& shared);

    std::shared_ptr<Shared> shared_;
};

}  // namespace ductile::cli
