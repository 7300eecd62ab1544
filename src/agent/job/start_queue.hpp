#pragma once

#include <deque>

#include "io/event_loop.hpp"

namespace ductile::agent {

/// Starts processes a batch at a time, so that the agent serves its other jobs in between.
class StartQueue {
public:
    StartQueue(io::EventLoop& loop, io::Callback after_batch) : loop_(loop), after_batch_(std::move(after_batch)) {}

    void add(io::Callback start) { starts_.push_back(std::move(start)); }
    void clear() { starts_.clear(); }

    /// Starts one batch now, and the others soon.
    void go_on() {
        constexpr int batch_size = 32;
        for (int count = 0; count < batch_size && !starts_.empty(); ++count, starts_.pop_front()) starts_.front()();
        after_batch_();
        if (!starts_.empty()) pause_ = loop_.after(std::chrono::milliseconds(1), [this] { go_on(); });
    }

    /// For an order that concerns all processes, and so must find them started.
    void finish() {
        while (!starts_.empty()) go_on();
    }

private:
    io::EventLoop& loop_;
    io::Callback after_batch_;
    std::deque<io::Callback> starts_;
    io::Watch pause_;
};

}  // namespace ductile::agent
