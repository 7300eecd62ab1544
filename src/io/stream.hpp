#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace ductile::io {

/// Bytes over a connected socket that never blocks. Failures, and the end of the input, are thrown as Error.
class Stream {
public:
    Stream(Descriptor socket, std::string peer) : socket_(std::move(socket)), peer_(std::move(peer)) {}
    virtual ~Stream() = default;

    /// To be called until it gives true, before any data.
    virtual bool handshake() { return true; }
    /// These give the number of bytes, which is 0 when the socket is not ready. `buffer` holds at least 16 KiB, a whole
    /// TLS record, so that nothing is left unread where the loop cannot see it.
    virtual size_t read(std::span<char> buffer);
    virtual size_t write(std::string_view data);
    /// Whether the other side can still read all that was written, if this side closes now. TCP discards it when
    /// something arrives for a closed socket.
    virtual bool may_close_first() const { return true; }

    int fd() const { return socket_.get(); }
    const std::string& peer() const { return peer_; }

protected:
    /// For the present errno; 0 stands for the end of the input.
    [[noreturn]] static void throw_socket_error();

private:
    Descriptor socket_;
    std::string peer_;
};

}  // namespace ductile::io
