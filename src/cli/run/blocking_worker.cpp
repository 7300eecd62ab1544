#include "cli/run/blocking_worker.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace ductile::cli {

struct BlockingWorker::Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Task> tasks;
    io::EventLoop* loop = nullptr;  ///< Null once the worker is gone. Only the loop's thread writes it.
};

BlockingWorker::BlockingWorker(io::EventLoop& loop) : shared_(std::make_shared<Shared>()) {
    shared_->loop = &loop;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread(work, shared_).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

BlockingWorker::~BlockingWorker() {
    const std::scoped_lock lock(shared_->mutex);
    shared_->loop = nullptr;
    shared_->changed.notify_one();
}

void BlockingWorker::add(Task task) {
    const std::scoped_lock lock(shared_->mutex);
    shared_->tasks.push_back(std::move(task));
    shared_->changed.notify_one();
}

void BlockingWorker::work(const std::shared_ptr<Shared>& shared) {
    std::unique_lock lock(shared->mutex);
    while (true) {
        shared->changed.wait(lock, [&] { return shared->loop == nullptr || !shared->tasks.empty(); });
        if (shared->loop == nullptr) return;
        const Task task = std::move(shared->tasks.front());
        shared->tasks.pop_front();
        lock.unlock();
        io::Callback then = task();
        lock.lock();
        if (shared->loop == nullptr) return;
        shared->loop->post([shared, then = std::move(then)] {
            if (shared->loop != nullptr) then();
        });
    }
}

}  // namespace ductile::cli
