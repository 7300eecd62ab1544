#include "io/stream.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "io/connection.hpp"

namespace ductile::io {

size_t Stream::read(std::span<char> buffer) {
    errno = 0;
    const ssize_t count = recv(fd(), buffer.data(), buffer.size(), 0);
    if (count > 0) return static_cast<size_t>(count);
    if (errno == EAGAIN || errno == EINTR) return 0;
    throw_socket_error();
}

size_t Stream::write(std::string_view data) {
    const ssize_t count = send(fd(), data.data(), data.size(), MSG_NOSIGNAL);
    if (count >= 0) return static_cast<size_t>(count);
    if (errno == EAGAIN || errno == EINTR) return 0;
    throw_socket_error();
}

void Stream::throw_socket_error() {
    throw Error(errno == 0 || errno == ECONNRESET || errno == EPIPE ? closed_by_peer : std::strerror(errno));
}

}  // namespace ductile::io
