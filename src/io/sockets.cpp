#include "io/sockets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::io {
namespace {

Descriptor make_socket(int family) { return Descriptor(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

Endpoint to_endpoint(const sockaddr* address) {
    Endpoint endpoint;
    endpoint.size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::memcpy(&endpoint.address, address, endpoint.size);
    return endpoint;
}

std::string with_port(const std::string& host, const std::string& port) {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + port;
}

std::pair<std::string, std::string> host_and_port(std::string_view text) {
    const size_t colon = text.rfind(':');
    const bool has_port = colon != std::string_view::npos &&
                          (text.find(':') == colon || (text.starts_with('[') && text[colon - 1] == ']'));
    std::string_view host = has_port ? text.substr(0, colon) : text;
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    return {std::string(host), has_port ? std::string(text.substr(colon + 1)) : "0"};
}

/// sun_path holds 107 bytes, so the socket is named through a descriptor of its folder.
class UnixAddress {
public:
    explicit UnixAddress(const std::string& path) {
        const size_t slash = path.rfind('/');
        folder_.reset(open(slash == std::string::npos ? "." : path.substr(0, slash + 1).c_str(), O_PATH | O_CLOEXEC));
        if (!folder_) throw_errno("cannot reach " + path);
        fmt::format("/proc/self/fd/{}/{}", folder_.get(), path.substr(slash + 1))
            .copy(static_cast<char*>(address_.sun_path), sizeof address_.sun_path - 1);
    }

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

private:
    Descriptor folder_;
    sockaddr_un address_{.sun_family = AF_UNIX};
};

bool others_may_reach(const ifaddrs& interface, int listening_family) {
    if (interface.ifa_addr == nullptr || (interface.ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) return false;
    if (interface.ifa_addr->sa_family == AF_INET) return true;
    return interface.ifa_addr->sa_family == AF_INET6 && listening_family == AF_INET6 &&
           !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(interface.ifa_addr)->sin6_addr);
}

}  // namespace

std::string Endpoint::host() const {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    const std::string_view host = text.data();
    // How a socket for both families shows an IPv4 address.
    constexpr std::string_view mapped = "::ffff:";
    return std::string(host.starts_with(mapped) ? host.substr(mapped.size()) : host);
}

std::string Endpoint::port() const {
    std::array<char, NI_MAXSERV> text{};
    getnameinfo(get(), size, nullptr, 0, text.data(), text.size(), NI_NUMERICSERV);
    return text.data();
}

std::string Endpoint::to_string() const { return with_port(host(), port()); }

std::vector<Endpoint> resolve(const std::string& address, Purpose purpose) {
    const auto [host, port] = host_and_port(trim(address));
    const auto number = number_in<uint16_t>(port);
    const bool everywhere = host.empty() || host == "*";
    if (!number || (purpose == Purpose::dial && (everywhere || number == 0))) {
        throw InputError(fmt::format("\"{}\" is not an address: write {}, with a port from 1 to 65535", address,
                                     purpose == Purpose::dial ? "HOST:PORT" : "ADDRESS or ADDRESS:PORT"));
    }

    const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int failure = getaddrinfo(everywhere ? nullptr : host.c_str(), port.c_str(), &hints, &first)) {
        throw Error(fmt::format("cannot look up {}: {}", host, gai_strerror(failure)));
    }
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
    std::vector<Endpoint> endpoints;
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        // The IPv6 wildcard serves both families, so it is the better one where the kernel has it.
        const bool preferred = everywhere && entry->ai_family == AF_INET6;
        endpoints.insert(preferred ? endpoints.begin() : endpoints.end(), to_endpoint(entry->ai_addr));
    }
    return endpoints;
}

Descriptor begin_connecting(const Endpoint& endpoint) {
    Descriptor socket = make_socket(endpoint.address.ss_family);
    if (!socket || (connect(socket.get(), endpoint.get(), endpoint.size) != 0 && errno != EINPROGRESS)) {
        throw Error(std::strerror(errno));
    }
    send_without_delay(socket.get());
    return socket;
}

void finish_connecting(int socket) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) throw Error(std::strerror(error));
}

Descriptor listen_tcp(const std::string& address) {
    int error = 0;
    for (const Endpoint& endpoint : resolve(address, Purpose::listen)) {
        Descriptor socket = make_socket(endpoint.address.ss_family);
        if (socket) {
            set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
            if (endpoint.address.ss_family == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
            if (bind(socket.get(), endpoint.get(), endpoint.size) == 0 && listen(socket.get(), SOMAXCONN) == 0) {
                return socket;
            }
        }
        error = errno;
    }
    throw Error(fmt::format("cannot listen on {}: {}; give --listen an address of this host and a free port", address,
                            std::strerror(error)));
}

std::vector<std::string> addresses_of(int listening_socket) {
    Endpoint own;
    if (getsockname(listening_socket, own.get(), &own.size) != 0) throw_errno("cannot find the pool's port");
    if (own.host() != "::" && own.host() != "0.0.0.0") return {own.to_string()};

    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) throw_errno("cannot list this host's interfaces");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    std::vector<std::string> addresses;
    for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
        if (!others_may_reach(*interface, own.address.ss_family)) continue;
        const std::string address = with_port(to_endpoint(interface->ifa_addr).host(), own.port());
        if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
    }
    if (addresses.empty()) addresses.push_back(with_port("127.0.0.1", own.port()));
    return addresses;
}

void send_without_delay(int socket) { set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1); }

Descriptor connect_unix(const std::string& path) {
    const UnixAddress address(path);
    Descriptor socket = make_socket(AF_UNIX);
    if (!socket || connect(socket.get(), address.get(), sizeof(sockaddr_un)) != 0) throw Error(std::strerror(errno));
    return socket;
}

Descriptor listen_unix(const std::string& path) {
    const UnixAddress address(path);
    unlink(path.c_str());
    Descriptor socket = make_socket(AF_UNIX);
    if (!socket || bind(socket.get(), address.get(), sizeof(sockaddr_un)) != 0 ||
        listen(socket.get(), SOMAXCONN) != 0) {
        throw_errno("cannot make the socket " + path);
    }
    return socket;
}

}  // namespace ductile::io
