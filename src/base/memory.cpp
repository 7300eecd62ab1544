#include "base/memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include "base/text.hpp"

namespace ductile {
namespace {

constexpr int64_t kibibyte = 1024;

/// The number after `key` in a file of "key number" lines, or with no key the number that the file starts with.
std::optional<int64_t> read_figure(const std::string& path, std::string_view key = "") {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        const auto words = split_words(line);
        const size_t place = key.empty() ? 0 : 1;
        if (words.size() <= place || (place == 1 && words[0] != key)) continue;
        if (const auto number = number_in<int64_t>(words[place])) return number;
    }
    return std::nullopt;
}

void tighten(Headroom& headroom, int64_t bytes, const char* limit) {
    if (bytes < headroom.bytes) headroom = {std::max<int64_t>(bytes, 0), limit};
}

struct CgroupFiles {
    const char* mount;
    const char* limit;
    const char* usage;
    std::array<const char*, 2> caches;
};
constexpr CgroupFiles cgroup_v1{"/sys/fs/cgroup/memory",
                                "/memory.limit_in_bytes",
                                "/memory.usage_in_bytes",
                                {"total_active_file", "total_inactive_file"}};
constexpr CgroupFiles cgroup_v2{"/sys/fs/cgroup", "/memory.max", "/memory.current", {"active_file", "inactive_file"}};

/// Batch systems set the limit on the job, a few levels above the process's own group.
void tighten_by_cgroup(Headroom& headroom, const std::string& root, const CgroupFiles& files, std::string_view group) {
    while (true) {
        const std::string folder = root + files.mount + std::string(group);
        if (const auto limit = read_figure(folder + files.limit)) {
            int64_t used = read_figure(folder + files.usage).value_or(0);
            for (const char* cache : files.caches) used -= read_figure(folder + "/memory.stat", cache).value_or(0);
            tighten(headroom, *limit - std::max<int64_t>(used, 0), "the control group's memory limit");
        }
        if (group.find('/') == std::string_view::npos) return;
        group = group.substr(0, group.rfind('/'));
    }
}

}  // namespace

Headroom process_headroom(pid_t pid) {
    Headroom headroom;
    const auto apply = [&](auto resource, const char* key, const char* name) {
        rlimit limit{};
        if (::prlimit(pid, resource, nullptr, &limit) != 0 || limit.rlim_cur > INT64_MAX) return;
        const int64_t used = read_figure("/proc/" + std::to_string(pid) + "/status", key).value_or(0) * kibibyte;
        tighten(headroom, static_cast<int64_t>(limit.rlim_cur) - used, name);
    };
    apply(RLIMIT_AS, "VmSize:", "its limit on address space (ulimit -v)");
    apply(RLIMIT_DATA, "VmData:", "its limit on data (ulimit -d)");
    return headroom;
}

Headroom node_headroom(const std::string& root) {
    Headroom headroom;
    if (const auto available = read_figure(root + "/proc/meminfo", "MemAvailable:")) {
        const int64_t swap = read_figure(root + "/proc/meminfo", "SwapFree:").value_or(0);
        tighten(headroom, (*available + swap) * kibibyte, "the node's available memory");
    }
    std::ifstream groups(root + "/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const auto fields = split(line, ':');  // hierarchy:controllers:path
        if (fields.size() != 3) continue;
        if (fields[1].empty()) tighten_by_cgroup(headroom, root, cgroup_v2, fields[2]);
        if (fields[1] == "memory") tighten_by_cgroup(headroom, root, cgroup_v1, fields[2]);
    }
    return headroom;
}

std::string format_bytes(int64_t bytes) {
    if (bytes < kibibyte) return counted(bytes, "byte");
    constexpr std::array units{" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    size_t unit = 0;
    for (; bytes >= kibibyte * kibibyte; bytes /= kibibyte) ++unit;
    const int64_t tenths = (bytes * 10 + kibibyte / 2) / kibibyte;
    return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + units.at(unit);
}

}  // namespace ductile
