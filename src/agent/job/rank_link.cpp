#include "agent/job/rank_link.hpp"

#include <sys/socket.h>

#include "base/error.hpp"

namespace ductile::agent {

RankLink::RankLink(io::EventLoop& loop, Descriptor socket, OnPacket on_packet, OnError on_error)
    : loop_(loop),
      channel_(std::move(socket)),
      on_packet_(std::move(on_packet)),
      on_error_(std::move(on_error)),
      page_file_(link::create_page()),
      page_(link::map_page(page_file_)),
      readable_(loop.when_readable(channel_.fd(), [this] { receive(); })) {}

void RankLink::welcome(const link::Welcome& welcome) {
    auto [ours, theirs] = link::socket_pair(SOCK_SEQPACKET);
    events_ = std::move(ours);
    std::vector<Descriptor> descriptors;
    descriptors.push_back(std::move(page_file_));
    descriptors.push_back(std::move(theirs));
    send(welcome, std::move(descriptors));
}

void RankLink::send(const Packet& packet, std::vector<Descriptor> descriptors) {
    channel_.send(packet, std::move(descriptors));
    if (!channel_.has_unsent() || writable_) return;
    writable_ = loop_.when_writable(channel_.fd(), [this] {
        channel_.flush();
        if (!channel_.has_unsent()) writable_.cancel();
    });
}

void RankLink::send_event(const link::Event& event) {
    const std::string frame = to_frame(event);
    if (events_) ::send(events_.get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void RankLink::receive() {
    // A rank that never stops talking must not keep the agent from the others. A socket holds fewer than this.
    constexpr int most_at_once = 1024;
    try {
        for (int count = 0; readable_ && count < most_at_once; ++count) {
            std::optional<link::Delivery> delivery = channel_.receive();
            if (!delivery) break;
            descriptors_ = std::move(delivery->descriptors);
            on_packet_(delivery->packet);
        }
        if (channel_.is_closed()) readable_.cancel();
    } catch (const Error& error) {
        readable_.cancel();
        on_error_(error.what());
    }
}

}  // namespace ductile::agent
