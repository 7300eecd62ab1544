#include "agent/input_pipe.hpp"

#include <fcntl.h>

#include <utility>

#include "base/error.hpp"

namespace ductile::agent {

InputPipe::InputPipe(io::EventLoop& loop, io::Callback on_taken)
    : loop_(loop), on_taken_(std::move(on_taken)), pipe_(io::make_pipe()) {
    io::set_nonblocking(pipe_.write_end.get());
}

Descriptor InputPipe::read_end() const {
    Descriptor copy(::fcntl(pipe_.read_end.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) throw_errno("cannot pass on standard input");
    return copy;
}

void InputPipe::write(const std::string& data, bool ends) {
    if (!pipe_.write_end) return;
    unwritten_ += data;
    ends_ = ends_ || ends;
    push();
}

void InputPipe::push() {
    const ssize_t count = ::write(pipe_.write_end.get(), unwritten_.data(), unwritten_.size());
    if (count > 0) unwritten_.erase(0, static_cast<size_t>(count));
    if (!unwritten_.empty()) {
        if (!writable_) writable_ = loop_.when_writable(pipe_.write_end.get(), [this] { push(); });
        return;
    }
    writable_.cancel();
    if (ends_) pipe_.write_end.reset();
    on_taken_();
}

std::string InputPipe::take_back() {
    writable_.cancel();
    pipe_.write_end.reset();
    // The rank may have opened /dev/stdin for writing, and then the pipe never ends.
    io::set_nonblocking(pipe_.read_end.get());
    std::string unread;
    for (size_t before = 0; io::read_some(pipe_.read_end.get(), unread) && unread.size() > before;) {
        before = unread.size();
    }
    return unread + std::exchange(unwritten_, {});
}

}  // namespace ductile::agent
