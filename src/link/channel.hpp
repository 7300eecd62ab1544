#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"
#include "base/duration.hpp"
#include "base/packet.hpp"

namespace ductile::link {

/// A packet and the descriptors that came with it, in the order sent. They are close-on-exec.
struct Delivery {
    Packet packet;
    std::vector<Descriptor> descriptors;
};

/// Packets and descriptors over a Unix stream socket. Only the calls that take a deadline ever block, and none raises
/// SIGPIPE. Not thread-safe.
class Channel {
public:
    static constexpr size_t max_descriptors = 253;  ///< The kernel's limit for one message.

    explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

    int fd() const { return socket_.get(); }
    /// The peer has gone, and all that it sent has been received.
    bool is_closed() const { return is_closed_; }

    /// Writes what the socket takes and queues the rest. What is sent to a peer that has gone is dropped.
    void send(const Packet& packet, std::vector<Descriptor> descriptors = {});
    /// Call `flush` when the socket is writable, for as long as this holds.
    bool has_unsent() const { return !unsent_.empty(); }
    void flush();
    /// False when the deadline came first.
    bool flush_until(Time deadline);

    /// The next packet, if all of it has arrived. Throws Error for a garbled or oversized one.
    std::optional<Delivery> receive();
    /// Nothing when the deadline came first or the channel has closed.
    std::optional<Delivery> receive_until(Time deadline);

private:
    struct Unsent {
        std::string bytes;
        size_t written = 0;
        std::vector<Descriptor> descriptors;
    };

    bool read_up_to(size_t bytes);

    Descriptor socket_;
    std::deque<Unsent> unsent_;
    std::string frame_;
    std::vector<Descriptor> frame_descriptors_;
    bool is_closed_ = false;
};

/// Two connected Unix sockets of `type` (SOCK_STREAM or SOCK_SEQPACKET), close-on-exec.
std::pair<Descriptor, Descriptor> socket_pair(int type);

/// Waits for poll's `events` on `fd`, or for its peer to go. False when the deadline came first.
bool wait_until(int fd, short events, Time deadline);

}  // namespace ductile::link
