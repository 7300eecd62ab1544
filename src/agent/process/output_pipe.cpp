#include "agent/process/output_pipe.hpp"

#include <sys/ioctl.h>

#include "io/descriptors.hpp"

namespace ductile::agent {
namespace {

/// An unfinished line that is this old is taken for a prompt or a progress bar.
constexpr Duration prompt_delay = std::chrono::milliseconds(500);

}  // namespace

OutputPipe::OutputPipe(io::EventLoop& loop, Descriptor read_end, OnText on_text, io::Callback on_closed)
    : loop_(loop), pipe_(std::move(read_end)), on_text_(std::move(on_text)), on_closed_(std::move(on_closed)) {
    io::set_nonblocking(pipe_.get());
    set_paused(false);
}

void OutputPipe::set_paused(bool is_paused) {
    if (is_paused || is_closed()) {
        readable_.cancel();
        rest_overdue_.cancel();
    } else if (!readable_) {
        readable_ = loop_.when_readable(pipe_.get(), [this] { read_once(); });
        watch_rest();
    }
}

void OutputPipe::drain() {
    // Counted first, because a writer that is still there could keep the pipe full for ever.
    int held = 0;
    if (!is_closed()) ::ioctl(pipe_.get(), FIONREAD, &held);
    for (size_t taken = 0; !is_closed() && taken <= static_cast<size_t>(held);) {
        const size_t count = read_once();
        if (count == 0) break;
        taken += count;
    }
}

void OutputPipe::flush() {
    drain();
    pass_on(lines_.take_rest());
}

size_t OutputPipe::read_once() {
    std::string bytes;
    if (io::read_some(pipe_.get(), bytes)) {
        pass_on(lines_.add(bytes));
        watch_rest();
    } else {
        set_paused(true);
        pipe_.reset();
        pass_on(lines_.take_rest());
        on_closed_();
    }
    return bytes.size();
}

void OutputPipe::pass_on(std::string text) {
    if (text.empty()) return;
    rest_overdue_.cancel();
    ++texts_passed_;
    on_text_(std::move(text));
}

void OutputPipe::watch_rest() {
    if (!lines_.has_rest() || !readable_ || rest_overdue_) return;
    rest_overdue_ = loop_.after(prompt_delay, [this] {
        // The agent may be the one that was slow, with the end of the line waiting in the pipe.
        const size_t finished_before = texts_passed_;
        drain();
        if (texts_passed_ == finished_before) pass_on(lines_.take_rest());
    });
}

}  // namespace ductile::agent
