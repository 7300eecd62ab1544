#include "agent/process/input_pipe.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace ductile::agent {

InputPipe::InputPipe(io::EventLoop& loop, uint64_t from, uint64_t to, Ask ask)
    : loop_(loop), written_to_(from), end_(to), ask_(std::move(ask)), pipe_(io::make_pipe()) {
    io::set_nonblocking(pipe_.write_end.get());
    ask_(written_to_);
}

InputPipe::~InputPipe() {
    writable_.cancel();
    pipe_.write_end.reset();
    // The process may have opened /dev/stdin for writing, and then the pipe never ends.
    ::fcntl(pipe_.read_end.get(), F_SETFL, O_NONBLOCK);
    for (std::string unread; io::read_some(pipe_.read_end.get(), unread) && !unread.empty();) unread.clear();
}

Descriptor InputPipe::read_end() const {
    Descriptor copy(::fcntl(pipe_.read_end.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) throw_errno("cannot pass on standard input");
    return copy;
}

uint64_t InputPipe::inode() const {
    struct stat status {};
    ::fstat(pipe_.read_end.get(), &status);
    return status.st_ino;
}

void InputPipe::receive(const Input& input) {
    // It may be the answer for a pipe that this one has replaced.
    if (!pipe_.write_end || !unwritten_.empty() || input.position != written_to_) return;
    if (input.data.empty()) end_ = input.position;
    unwritten_ = input.data.substr(0, end_ - input.position);
    push();
}

void InputPipe::push() {
    const ssize_t count = std::max<ssize_t>(::write(pipe_.write_end.get(), unwritten_.data(), unwritten_.size()), 0);
    unwritten_.erase(0, static_cast<size_t>(count));
    written_to_ += static_cast<uint64_t>(count);
    if (!unwritten_.empty()) {
        if (!writable_) writable_ = loop_.when_writable(pipe_.write_end.get(), [this] { push(); });
        return;
    }
    writable_.cancel();
    written_to_ == end_ ? pipe_.write_end.reset() : ask_(written_to_);
}

uint64_t InputPipe::position() const {
    int in_pipe = 0;
    ::ioctl(pipe_.read_end.get(), FIONREAD, &in_pipe);
    return written_to_ - static_cast<uint64_t>(in_pipe);
}

}  // namespace ductile::agent
