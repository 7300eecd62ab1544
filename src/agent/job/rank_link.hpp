#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/event_loop.hpp"
#include "link/channel.hpp"
#include "link/messages.hpp"
#include "link/page.hpp"

namespace ductile::agent {

/// The agent's end of all that joins it to the libductile in a rank: the socket, the shared page and the event socket.
class RankLink {
public:
    using OnPacket = std::function<void(const Packet&)>;
    using OnError = std::function<void(const std::string& cause)>;

    /// The callbacks must not destroy it. An Error, from `on_packet` too, ends the link. Throws Error.
    RankLink(io::EventLoop& loop, Descriptor socket, OnPacket on_packet, OnError on_error);
    RankLink(const RankLink&) = delete;
    RankLink& operator=(const RankLink&) = delete;

    link::Page& page() const { return *page_; }
    bool is_welcomed() const { return !page_file_; }

    /// Hands over the page and the event socket with it.
    void welcome(const link::Welcome& welcome);
    void send(const Packet& packet, std::vector<Descriptor> descriptors = {});
    /// Dropped when the program has left hundreds unread.
    void send_event(const link::Event& event);
    /// Those that came with the packet that is being handled.
    std::vector<Descriptor> take_descriptors() { return std::move(descriptors_); }
    /// Handles all that has arrived.
    void receive();

private:
    io::EventLoop& loop_;
    link::Channel channel_;
    OnPacket on_packet_;
    OnError on_error_;
    Descriptor page_file_;
    link::SharedPage page_;
    Descriptor events_;
    std::vector<Descriptor> descriptors_;
    io::Watch readable_;
    io::Watch writable_;
};

}  // namespace ductile::agent
