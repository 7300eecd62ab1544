#include "agent/files/checksums.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "snapshot/store.hpp"

namespace ductile::agent {
namespace {

constexpr int64_t checksum_slice = int64_t{1} << 20;
constexpr int64_t largest_checksummed_file = int64_t{256} << 20;
constexpr int64_t most_checksummed_bytes = int64_t{1} << 30;

FileStamp to_stamp(const struct stat& status) {
    const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
    return {status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

/// Goes on from the checksum of all that is before `offset`.
std::optional<uint32_t> add_slice(const std::string& path, const FileStamp& stamp, int64_t offset, uint32_t so_far) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string bytes(static_cast<size_t>(std::min(checksum_slice, stamp.size - offset)), '\0');
    struct stat status {};
    if (::pread(file.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) return std::nullopt;
    if (::fstat(file.get(), &status) != 0 || to_stamp(status) != stamp) return std::nullopt;
    return snapshot::checksum(bytes, so_far);
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
    // NFS looks at the server when a file is opened, and may answer stat from its cache.
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return to_stamp(status);
}

std::optional<uint32_t> checksum_of(const std::string& path, const FileStamp& stamp) {
    std::optional<uint32_t> checksum = 0;
    for (int64_t offset = 0; checksum && offset < stamp.size; offset += checksum_slice) {
        checksum = add_slice(path, stamp, offset, *checksum);
    }
    return checksum;
}

void ChecksumQueue::add(const std::string& path, const FileStamp& stamp) {
    if (stamp.size > largest_checksummed_file || bytes_ + stamp.size > most_checksummed_bytes) return;
    bytes_ += stamp.size;
    Task task{path, stamp};
    if (!advance(task)) return;
    tasks_.push_back(std::move(task));
    go_on_soon();
}

bool ChecksumQueue::advance(Task& task) {
    const std::optional<uint32_t> checksum = add_slice(task.path, task.stamp, task.offset, task.checksum);
    if (!checksum) return false;
    task.checksum = *checksum;
    task.offset += checksum_slice;
    if (task.offset < task.stamp.size) return true;
    on_done_(task.path, {task.stamp, checksum});
    return false;
}

void ChecksumQueue::go_on_soon() {
    next_slice_ = loop_.after(Duration::zero(), [this] {
        if (!advance(tasks_.front())) tasks_.pop_front();
        if (!tasks_.empty()) go_on_soon();
    });
}

}  // namespace ductile::agent
