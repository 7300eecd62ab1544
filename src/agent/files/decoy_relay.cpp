#include "agent/files/decoy_relay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/memory.hpp"
#include "files/protocol.h"

namespace ductile::agent {
namespace {

constexpr Duration relay_interval = std::chrono::milliseconds(100);

/// Gives the offset up to which it got.
int64_t append_rest(const std::string& decoy_path, int64_t offset, const std::string& path) {
    const Descriptor decoy(::open(decoy_path.c_str(), O_RDWR | O_CLOEXEC));
    const int64_t end = ::lseek(decoy.get(), 0, SEEK_END);
    if (end <= offset) return offset;
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    const int64_t first = offset;
    std::string bytes(size_t{1} << 16, '\0');
    while (offset < end) {
        const ssize_t count = ::pread(decoy.get(), bytes.data(), bytes.size(), offset);
        const ssize_t written = count > 0 ? ::write(file.get(), bytes.data(), static_cast<size_t>(count)) : 0;
        if (written <= 0) break;
        offset += written;
    }
    // Decoys are in memory. A page is freed only by a hole that covers all of it.
    constexpr int64_t page = int64_t{1} << 16;
    const int64_t from = (first / page) * page;
    if (from > 0) ::fallocate(decoy.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, from, offset - from);
    return offset;
}

/// Nobody opens a decoy after the first epoch has begun, so that is for good.
bool is_abandoned(const std::string& decoy_path) {
    const Descriptor decoy(::open(decoy_path.c_str(), O_RDONLY | O_CLOEXEC));
    // The kernel grants the lease only if no other process has the file open or mapped. SIGIO would end this one.
    return ::fcntl(decoy.get(), F_SETSIG, SIGURG) == 0 && ::fcntl(decoy.get(), F_SETLEASE, F_WRLCK) == 0;
}

}  // namespace

DecoyRelay::~DecoyRelay() {
    pass_on();
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
}

void DecoyRelay::limit(std::function<void(const std::string& cause)> on_too_much) {
    weighing_ = loop_.every(relay_interval, [this, on_too_much = std::move(on_too_much)] {
        std::error_code ignored;
        if (std::filesystem::exists(folder_ + ".begun", ignored)) return weighing_.cancel();
        int64_t total = 0;
        std::pair<int64_t, std::string> largest;
        for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
            struct stat status {};
            if (entry.path().has_extension() || ::stat(entry.path().c_str(), &status) != 0) continue;
            total += status.st_blocks * 512;
            largest = std::max(largest, {status.st_blocks * 512, entry.path()});
        }
        if (total < (int64_t{1} << 20) || total <= node_headroom().bytes) return;
        const std::string cause = fmt::format(
            "what it writes to {} before its first epoch does not fit in memory; write it under ductile_is_fresh()",
            std::filesystem::read_symlink(largest.second + ".path", ignored).native());
        const auto report = on_too_much;
        weighing_.cancel();
        report(cause);
    });
}

void DecoyRelay::follow(const std::string& path, int64_t offset) {
    offsets_.emplace(path, offset);
    if (!polling_) polling_ = loop_.every(relay_interval, [this] { pass_on(); });
}

void DecoyRelay::follow_the_rest() {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
        if (entry.path().extension() == ".path") follow(std::filesystem::read_symlink(entry, ignored), 0);
    }
}

void DecoyRelay::pass_on() {
    for (auto entry = offsets_.begin(); entry != offsets_.end();) {
        auto& [path, offset] = *entry;
        const std::string decoy = fmt::format("{}/{:016x}", folder_, file_key(path.c_str()));
        const bool is_over = is_abandoned(decoy);
        offset = append_rest(decoy, offset, path);
        if (is_over) ::unlink(decoy.c_str());
        entry = is_over ? offsets_.erase(entry) : std::next(entry);
    }
}

}  // namespace ductile::agent
