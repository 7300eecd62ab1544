#pragma once

// Addresses, and sockets that do not block and close on exec. All throw Error.

#include <sys/socket.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace ductile::io {

/// An IP address and port.
struct Endpoint {
    sockaddr_storage address{};
    socklen_t size = sizeof address;

    sockaddr* get() { return reinterpret_cast<sockaddr*>(&address); }
    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
    std::string host() const;
    std::string port() const;
    /// `10.0.0.7:4000` or `[fd00::7]:4000`.
    std::string to_string() const;
};

/// Reads HOST:PORT or [IPV6]:PORT. For listening, either part may be left out, and `*` is every interface.
/// Throws InputError for bad spelling.
enum class Purpose { dial, listen };
std::vector<Endpoint> resolve(const std::string& address, Purpose purpose);

/// The socket becomes writable when the attempt is over, and `finish_connecting` then throws if it has failed.
Descriptor begin_connecting(const Endpoint& endpoint);
void finish_connecting(int socket);
Descriptor listen_tcp(const std::string& address);
/// The addresses at which others may try to reach a listening socket: its own, or each of this host's.
std::vector<std::string> addresses_of(int listening_socket);
/// Messages are small and their latency is part of a resize.
void send_without_delay(int socket);

/// The path may be of any length.
Descriptor connect_unix(const std::string& path);
Descriptor listen_unix(const std::string& path);

}  // namespace ductile::io
