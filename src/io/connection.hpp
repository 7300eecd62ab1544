#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/packet.hpp"
#include "io/event_loop.hpp"

namespace ductile::io {

class Stream;

/// Of all messages between commands, coordinators and agents. Raise it with any change to one of them.
constexpr int protocol_version = 4;

constexpr const char* closed_by_peer = "it closed the connection";

/// A packet of any size, as a Connection sends it.
std::string to_frames(const Packet& packet);

/// Packets both ways over a Unix socket or TLS. Each side first sends a greeting that has its protocol version.
/// It may be destroyed from its own callbacks; what has not gone out by then is lost. Get one from `dial` or a
/// Listener.
class Connection {
public:
    using OnPacket = std::function<void(const Packet&)>;
    /// The cause is a clause such as "it closed the connection". Nothing is called after this.
    using OnClosed = std::function<void(const std::string& cause)>;

    /// Calls one of the two: when the other side's greeting is in, or when it is wrong or not there in time.
    /// The cause is `closed_by_peer` when the other side just went away.
    Connection(EventLoop& loop, std::unique_ptr<Stream> stream, Duration timeout, Callback on_greeted,
               OnClosed on_refused);
    ~Connection();

    /// Packets are held until this is called. The callbacks come from the loop, never from a method of this class.
    void start(OnPacket on_packet, OnClosed on_closed);

    /// Never blocks: writes what the socket takes and queues the rest. Does nothing once the connection is closed.
    void send(const Packet& packet) { send_frame(to_frames(packet)); }
    void send_frame(std::string_view frame);
    /// Bytes that the socket has yet to take.
    size_t backlog() const;
    /// Whether all that was sent has reached the other side's host, and over a Unix socket has been read.
    bool is_delivered() const;

    /// Has the kernel end it, also while this process is stopped, when the other host leaves data or probes unanswered
    /// for `patience`. Does nothing to a Unix socket.
    void break_when_cut_off(std::chrono::seconds probe, Duration patience);
    int fd() const;

    /// Delivers no more packets. Calls `done`, in place of OnClosed, once all that was sent has gone out, or
    /// the other side is gone, or has not taken it within `patience`.
    void close(Callback done, Duration patience = std::chrono::seconds(5));

    /// For messages: "10.0.0.7:40312" or "process 4711".
    const std::string& peer() const;

private:
    class State;
    std::shared_ptr<State> state_;
};

}  // namespace ductile::io
