#include "io/listener.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "io/sockets.hpp"

namespace ductile::io {
namespace {

/// Strangers must not use up the descriptors or the memory that the pool needs.
size_t stranger_limit() { return static_cast<size_t>(std::clamp(sysconf(_SC_OPEN_MAX) / 4, 1L, 1024L)); }

std::string process_behind(int unix_socket) {
    ucred credentials{};
    socklen_t size = sizeof credentials;
    getsockopt(unix_socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    return "process " + std::to_string(credentials.pid);
}

}  // namespace

Listener::Listener(EventLoop& loop, Descriptor socket, std::optional<Tls> tls, Handlers handlers)
    : loop_(loop),
      socket_(std::move(socket)),
      tls_(std::move(tls)),
      handlers_(std::move(handlers)),
      most_strangers_(stranger_limit()) {
    listen();
}

void Listener::listen() {
    watch_ = loop_.when_readable(socket_.get(), [this] { accept(); });
}

void Listener::accept() {
    Endpoint peer;
    Descriptor socket(accept4(socket_.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
        const int error = errno;
        if (error != EMFILE && error != ENFILE && error != ENOBUFS && error != ENOMEM) return;
        // The socket stays readable, so the loop would spin.
        watch_ = loop_.after(std::chrono::milliseconds(250), [this] { listen(); });
        handlers_.on_refused("a connection", std::string(std::strerror(error)) + "; raise ulimit -n for the pool");
    } else if (tls_) {
        send_without_delay(socket.get());
        greet(tls_->secure(std::move(socket), peer.to_string()));
    } else {
        std::string process = process_behind(socket.get());
        greet(std::make_unique<Stream>(std::move(socket), std::move(process)));
    }
}

void Listener::greet(std::unique_ptr<Stream> stream) {
    if (strangers_.size() >= most_strangers_) {
        refuse(strangers_.begin()->first, "it said nothing while " + std::to_string(most_strangers_) + " others came");
    }
    const uint64_t number = arrivals_++;
    strangers_[number] = std::make_unique<Connection>(
        loop_, std::move(stream), handlers_.greeting_timeout,
        [this, number] { handlers_.on_connection(std::move(strangers_.extract(number).mapped())); },
        [this, number](const std::string& cause) { refuse(number, cause); });
}

void Listener::refuse(uint64_t number, const std::string& cause) {
    const auto entry = strangers_.extract(number);
    if (cause != closed_by_peer) handlers_.on_refused(entry.mapped()->peer(), cause);
}

}  // namespace ductile::io
