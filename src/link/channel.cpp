#include "link/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace ductile::link {
namespace {

/// One sendmsg or recvmsg: a run of bytes, and room for descriptors.
class Message {
public:
    Message(char* data, size_t size) : bytes_{data, size} {
        header_.msg_iov = &bytes_;
        header_.msg_iovlen = 1;
        header_.msg_control = control_.data();
    }
    Message(const Message&) = delete;
    Message& operator=(const Message&) = delete;

    ssize_t send(int socket, const std::vector<Descriptor>& descriptors) {
        if (!descriptors.empty()) {
            header_.msg_controllen = CMSG_SPACE(descriptors.size() * sizeof(int));
            cmsghdr* rights = CMSG_FIRSTHDR(&header_);
            *rights = {CMSG_LEN(descriptors.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
            for (size_t i = 0; i < descriptors.size(); ++i) {
                const int fd = descriptors[i].get();
                std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
            }
        }
        return ::sendmsg(socket, &header_, MSG_DONTWAIT | MSG_NOSIGNAL);
    }

    ssize_t receive(int socket, std::vector<Descriptor>& descriptors) {
        header_.msg_controllen = control_.size();
        const ssize_t count = ::recvmsg(socket, &header_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count <= 0) return count;
        const cmsghdr* rights = CMSG_FIRSTHDR(&header_);
        if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
            for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
                int fd = -1;
                std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
                descriptors.emplace_back(fd);
            }
        }
        if ((header_.msg_flags & MSG_CTRUNC) != 0) {
            throw Error("cannot receive a descriptor: too many files are open; raise `ulimit -n`");
        }
        return count;
    }

private:
    iovec bytes_;
    msghdr header_{};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(Channel::max_descriptors * sizeof(int))> control_{};
};

}  // namespace

void Channel::send(const Packet& packet, std::vector<Descriptor> descriptors) {
    if (descriptors.size() > max_descriptors) throw Error("too many descriptors for one message");
    unsent_.push_back({.bytes = to_frame(packet), .descriptors = std::move(descriptors)});
    flush();
}

void Channel::flush() {
    while (!unsent_.empty()) {
        Unsent& next = unsent_.front();
        const ssize_t count =
            Message(next.bytes.data() + next.written, next.bytes.size() - next.written).send(fd(), next.descriptors);
        if (count < 0) {
            if (errno == EAGAIN) return;
            if (errno != EPIPE && errno != ECONNRESET) throw_errno("cannot send a message");
            unsent_.clear();
            return;
        }
        next.descriptors.clear();
        next.written += static_cast<size_t>(count);
        if (next.written == next.bytes.size()) unsent_.pop_front();
    }
}

bool Channel::flush_until(Time deadline) {
    while (has_unsent() && wait_until(fd(), POLLOUT, deadline)) flush();
    return !has_unsent();
}

// Never reading past the end of a frame is what keeps descriptors with their packet.
bool Channel::read_up_to(size_t bytes) {
    constexpr size_t step = size_t{64} << 10;
    while (frame_.size() < bytes && !is_closed_) {
        std::string part(std::min(bytes - frame_.size(), step), '\0');
        const ssize_t count = Message(part.data(), part.size()).receive(fd(), frame_descriptors_);
        if (count < 0 && errno == EAGAIN) break;
        if (count < 0 && errno != ECONNRESET) throw_errno("cannot receive a message");
        is_closed_ = count <= 0;
        if (!is_closed_) frame_.append(part, 0, static_cast<size_t>(count));
    }
    return frame_.size() >= bytes;
}

std::optional<Delivery> Channel::receive() {
    if (!read_up_to(frame_header_bytes) || !read_up_to(frame_header_bytes + frame_length(frame_))) return std::nullopt;
    const std::string frame = std::exchange(frame_, {});
    return Delivery{from_frame(std::string_view(frame).substr(frame_header_bytes)),
                    std::exchange(frame_descriptors_, {})};
}

std::optional<Delivery> Channel::receive_until(Time deadline) {
    while (wait_until(fd(), POLLIN, deadline)) {
        std::optional<Delivery> delivery = receive();
        if (delivery || is_closed_) return delivery;
    }
    return std::nullopt;
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot create a socket pair");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool wait_until(int fd, short events, Time deadline) {
    using std::chrono::seconds;
    pollfd watched{.fd = fd, .events = events};
    while (true) {
        const Duration left = std::max(deadline - monotonic_now(), Duration::zero());
        const timespec timeout{left / seconds(1), std::chrono::nanoseconds(left % seconds(1)).count()};
        const int ready = ::ppoll(&watched, 1, &timeout, nullptr);
        if (ready >= 0) return ready > 0;
        if (errno != EINTR) throw_errno("cannot wait for a message");
    }
}

}  // namespace ductile::link
