#include "pmi/loopback_peer.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "pmi/pmix_imports.hpp"

namespace ductile::pmi {
namespace {

/// Stores an end of a connection as the kernel's socket table has it.
void store_end(const sockaddr_storage& end, __be16& port, __be32* address) {
    if (end.ss_family == AF_INET6) {
        const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(end);
        port = ipv6.sin6_port;
        std::memcpy(address, &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
    } else {
        const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(end);
        port = ipv4.sin_port;
        std::memcpy(address, &ipv4.sin_addr, sizeof ipv4.sin_addr);
    }
}

int accept4_screened(int listener, sockaddr* address, socklen_t* length, int flags) {
    Descriptor socket(::accept4(listener, address, length, flags | SOCK_CLOEXEC));
    if (!socket) return socket.release();
    if (peer_user(socket.get()) != ::geteuid()) {
        socket.reset();
        errno = ECONNABORTED;  // The one failure after which libpmix goes on listening.
        return -1;
    }
    // Without this, MPI_Finalize waits 40 ms for a delayed acknowledgement.
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    // The library reads a client's first words blocking, on the thread that serves all the others.
    const timeval patience{.tv_sec = 10};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return socket.release();
}

int accept_screened(int listener, sockaddr* address, socklen_t* length) {
    return accept4_screened(listener, address, length, 0);
}

/// libpmix 4.2 answers a new client with two 32-bit numbers. If it cannot send one, because the client has just been
/// killed, it frees that rank's record twice and later hangs or crashes. Told that all went well, it meets the end of
/// the connection at its next read, which it handles.
ssize_t send_forgivingly(int socket, const void* data, size_t bytes, int flags) {
    const ssize_t count = ::sendto(socket, data, bytes, flags, nullptr, 0);
    const bool is_handshake = flags == 0 && bytes == sizeof(uint32_t);
    return count < 0 && is_handshake && (errno == EPIPE || errno == ECONNRESET) ? static_cast<ssize_t>(bytes) : count;
}

}  // namespace

std::optional<uid_t> peer_user(int socket) {
    sockaddr_storage ours{};
    sockaddr_storage theirs{};
    socklen_t length = sizeof ours;
    if (::getsockname(socket, reinterpret_cast<sockaddr*>(&ours), &length) != 0 ||
        ::getpeername(socket, reinterpret_cast<sockaddr*>(&theirs), &length) != 0) {
        return std::nullopt;
    }

    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } question{};
    question.header = {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
    question.body.sdiag_family = static_cast<uint8_t>(ours.ss_family);
    question.body.sdiag_protocol = IPPROTO_TCP;
    inet_diag_sockid& id = question.body.id;
    store_end(theirs, id.idiag_sport, id.idiag_src);
    store_end(ours, id.idiag_dport, id.idiag_dst);
    id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    const bool is_known = ::send(kernel.get(), &question, sizeof question, 0) == sizeof question &&
                          ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                          answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    // A socket that its process has closed lingers as root's.
    if (!is_known || answer.body.idiag_state != TCP_ESTABLISHED) return std::nullopt;
    return answer.body.idiag_uid;
}

void admit_only_this_user() {
    const bool has_accept = redirect_pmix_import("accept", reinterpret_cast<void*>(accept_screened));
    const bool has_accept4 = redirect_pmix_import("accept4", reinterpret_cast<void*>(accept4_screened));
    if (!has_accept && !has_accept4) {
        throw Error("cannot keep other users out of this libpmix, as it imports neither accept nor accept4");
    }
    redirect_pmix_import("send", reinterpret_cast<void*>(send_forgivingly));
}

}  // namespace ductile::pmi
