#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "io/connection.hpp"
#include "io/tls.hpp"

namespace ductile::io {

/// Takes connections, and hands on those that pass the handshake and the greeting.
class Listener {
public:
    struct Handlers {
        std::function<void(std::unique_ptr<Connection>)> on_connection;
        /// Not for one that merely closes again, as does a dialler that got through on another address.
        std::function<void(const std::string& peer, const std::string& cause)> on_refused;
        Duration greeting_timeout = std::chrono::seconds(5);
    };

    /// `socket` listens already. It is a Unix socket without `tls`, and a TCP socket with it.
    Listener(EventLoop& loop, Descriptor socket, std::optional<Tls> tls, Handlers handlers);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

private:
    void listen();
    void accept();
    void greet(std::unique_ptr<Stream> stream);
    void refuse(uint64_t number, const std::string& cause);

    EventLoop& loop_;
    Descriptor socket_;
    std::optional<Tls> tls_;
    Handlers handlers_;
    size_t most_strangers_;
    std::map<uint64_t, std::unique_ptr<Connection>> strangers_;  ///< Yet to greet, in the order of their arrival.
    uint64_t arrivals_ = 0;
    Watch watch_;
};

}  // namespace ductile::io
