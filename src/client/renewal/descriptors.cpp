#include "client/renewal/descriptors.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "client/api/api_guard.hpp"

namespace ductile::client {
namespace {

/// Set on the thread that is in MPI_Init.
thread_local std::vector<int>* opened_by_init = nullptr;

/// MPI may close a descriptor, and its number go to another file that looks the same: all eventfds share one inode.
/// So the open file itself is marked, by the signal that it would send if it were ever put in O_ASYNC mode.
int sweepers_mark() { return SIGRTMAX - 3; }

void claim(int fd) {
    if (opened_by_init == nullptr || fd < 0) return;
    ::fcntl(fd, F_SETSIG, sweepers_mark());
    or_end_job([fd] { opened_by_init->push_back(fd); });
}

template <auto open, class... Arguments>
int open_and_claim(Arguments... arguments) {
    const int fd = open(arguments...);
    claim(fd);
    return fd;
}

int open_pipe_with(int* ends, int flags) {
    const int result = ::pipe2(ends, flags);
    for (int end = 0; end < 2 && result == 0; ++end) claim(ends[end]);
    return result;
}

int open_pipe(int* ends) { return open_pipe_with(ends, 0); }

/// PMIx talks to its server over loopback TCP in small writes, and Nagle's rule holds MPI_Finalize up for 40 ms.
int connect_promptly(int fd, const sockaddr* peer, socklen_t length) {
    if (opened_by_init != nullptr && peer->sa_family == AF_INET &&
        reinterpret_cast<const sockaddr_in*>(peer)->sin_addr.s_addr == htonl(INADDR_LOOPBACK)) {
        const int on = 1;
        ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    return ::connect(fd, peer, length);
}

}  // namespace

void* DescriptorSweeper::stand_in_for(std::string_view symbol) {
    const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
    if (symbol == "shm_open") return address(&open_and_claim<::shm_open, const char*, int, mode_t>);
    if (symbol == "eventfd") return address(&open_and_claim<::eventfd, unsigned, int>);
    if (symbol == "epoll_create") return address(&open_and_claim<::epoll_create, int>);
    if (symbol == "epoll_create1") return address(&open_and_claim<::epoll_create1, int>);
    if (symbol == "pipe") return address(&open_pipe);
    if (symbol == "pipe2") return address(&open_pipe_with);
    if (symbol == "connect") return address(&connect_promptly);
    return nullptr;
}

void DescriptorSweeper::before_init(std::optional<int> pmi_socket) {
    opened_by_init = &mpis_;
    if (pmi_socket) claim(*pmi_socket);
}

void DescriptorSweeper::after_init() { opened_by_init = nullptr; }

void DescriptorSweeper::after_finalize() {
    for (const int fd : std::exchange(mpis_, {})) {
        if (::fcntl(fd, F_GETSIG) == sweepers_mark()) ::close(fd);
    }
}

}  // namespace ductile::client
