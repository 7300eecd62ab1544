#pragma once

#include <cstddef>
#include <deque>

#include "io/event_loop.hpp"

namespace ductile::agent {

/// Starts processes a batch at a time, so that the agent serves its other jobs in between.
class StartQueue {
public:
    static constexpr size_t batch_size = 32;

    explicit StartQueue(io::EventLoop& loop) : loop_(loop) {}

    /// The first batch of an idle queue is started at once.
    void add(io::Callback start_batch);
    /// For an order that concerns all processes, and so must find them started.
    void finish();
    void clear() { batches_.clear(); }

private:
    void start_next();

    io::EventLoop& loop_;
    std::deque<io::Callback> batches_;
    io::Watch pause_;
};

}  // namespace ductile::agent
