#include "verify/repeated_input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "io/descriptors.hpp"

namespace ductile::verify {

RepeatedInput::RepeatedInput(io::EventLoop& loop, const std::string& spool)
    : loop_(loop),
      spool_(::open(spool.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      has_ended_(::isatty(STDIN_FILENO) == 1) {
    if (!spool_) throw_errno("cannot create " + spool);
}

Descriptor RepeatedInput::open() {
    watch_.cancel();
    io::Pipe pipe = io::make_pipe();
    pipe_ = std::move(pipe.write_end);
    io::set_nonblocking(pipe_.get());
    fed_ = 0;
    watch_ = loop_.when_writable(pipe_.get(), [this] { feed(); });
    return std::move(pipe.read_end);
}

void RepeatedInput::fetch() {
    std::string bytes;
    has_ended_ = !io::read_some(STDIN_FILENO, bytes);
    io::write_all(spool_.get(), bytes, "the copy of standard input");
    watch_ = loop_.when_writable(pipe_.get(), [this] { feed(); });
}

void RepeatedInput::feed() {
    std::array<char, 65536> chunk{};
    const ssize_t length = ::pread(spool_.get(), chunk.data(), chunk.size(), fed_);
    if (length < 0) throw_errno("cannot read the copy of standard input");
    if (length == 0 && !has_ended_) {
        watch_ = loop_.when_readable(STDIN_FILENO, [this] { fetch(); });
        return;
    }
    const ssize_t written = ::write(pipe_.get(), chunk.data(), static_cast<size_t>(length));
    if (written > 0) {
        fed_ += written;
    } else if (written == 0 || (errno != EAGAIN && errno != EINTR)) {
        watch_.cancel();
        pipe_.reset();
    }
}

}  // namespace ductile::verify
