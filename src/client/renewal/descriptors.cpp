#include "client/renewal/descriptors.hpp"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <memory>
#include <string_view>

#include "base/error.hpp"

namespace ductile::client {
namespace {

constexpr const char* descriptor_folder = "/proc/self/fd/";

std::set<int> open_descriptors() {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(descriptor_folder), ::closedir);
    if (!folder) throw_errno(std::string("cannot list ") + descriptor_folder);
    std::set<int> descriptors;
    while (const dirent* entry = ::readdir(folder.get())) {  // NOLINT(concurrency-mt-unsafe): a stream of our own
        const std::string_view name = entry->d_name;
        int fd = -1;
        std::from_chars(name.begin(), name.end(), fd);
        if (fd >= 0 && fd != ::dirfd(folder.get())) descriptors.insert(fd);
    }
    return descriptors;
}

/// What a nameless descriptor has in common with its like in other worlds; empty for any other.
std::string sort_of(const std::string& target) {
    if (target.starts_with("anon_inode:")) return target;
    if (target.starts_with("pipe:")) return "pipe";
    if (target.starts_with("/dev/shm/") && target.ends_with(" (deleted)")) return "shared memory";
    return "";
}

/// PMIx talks to its server over loopback TCP in small writes, and Nagle's rule holds MPI_Finalize up for 40 ms.
void send_promptly_on_loopback(int fd) {
    sockaddr_in peer{};
    socklen_t length = sizeof peer;
    if (::getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &length) != 0) return;
    if (peer.sin_family != AF_INET || peer.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) return;
    const int on = 1;
    ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

}  // namespace

DescriptorSweeper::Opened DescriptorSweeper::describe(int fd) {
    struct stat status {};
    std::array<char, 256> target{};
    const ssize_t length = ::readlink((descriptor_folder + std::to_string(fd)).c_str(), target.data(), target.size());
    if (length < 0 || ::fstat(fd, &status) != 0) return {};
    return {fd, status.st_ino, {target.data(), static_cast<size_t>(length)}};
}

void DescriptorSweeper::before_init(std::optional<int> pmi_socket) {
    open_before_ = open_descriptors();
    pmi_socket_.reset();
    if (pmi_socket) pmi_socket_ = describe(*pmi_socket);
}

void DescriptorSweeper::after_init() {
    opened_by_init_.clear();
    for (const int fd : open_descriptors()) {
        if (open_before_.contains(fd)) continue;
        opened_by_init_.push_back(describe(fd));
        send_promptly_on_loopback(fd);
    }
}

void DescriptorSweeper::after_finalize() {
    if (pmi_socket_ && describe(pmi_socket_->fd) == *pmi_socket_) ::close(pmi_socket_->fd);
    std::set<std::string> sorts;
    for (const Opened& opened : opened_by_init_) {
        const std::string sort = sort_of(opened.target);
        if (sort.empty() || describe(opened.fd) != opened) continue;
        sorts.insert(sort);
        if (sorts_left_over_.contains(sort)) ::close(opened.fd);
    }
    sorts_left_over_.merge(sorts);
}

}  // namespace ductile::client
