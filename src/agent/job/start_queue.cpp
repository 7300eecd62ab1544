#include "agent/job/start_queue.hpp"

#include <utility>

namespace ductile::agent {

void StartQueue::add(io::Callback start_batch) {
    batches_.push_back(std::move(start_batch));
    if (!pause_) start_next();
}

void StartQueue::finish() {
    while (!batches_.empty()) start_next();
    pause_.cancel();
}

void StartQueue::start_next() {
    pause_.cancel();
    if (batches_.empty()) return;
    const io::Callback start_batch = std::move(batches_.front());
    batches_.pop_front();
    start_batch();
    pause_ = loop_.after(std::chrono::milliseconds(1), [this] { start_next(); });
}

}  // namespace ductile::agent
