#include "model/file_facts.hpp"

#include <algorithm>

namespace ductile {
namespace {

/// A version is first known by its stamp. Once it has a checksum, it stands for all copies.
void add_version(std::vector<FileVersion>& versions, const FileVersion& added) {
    if (added.checksum) std::erase(versions, FileVersion{.stamp = added.stamp});
    const auto is_same = [&](const FileVersion& known) {
        return known.stamp == added.stamp ||
               (known.checksum && known.checksum == added.checksum && known.stamp.size == added.stamp.size);
    };
    if (std::ranges::none_of(versions, is_same)) versions.push_back(added);
}

}  // namespace

bool FileFacts::learn(const FileFacts& other) {
    const FileFacts before = *this;
    if (target.empty()) target = other.target;
    for (const int group : other.groups) {
        if (std::ranges::count(groups, group) == 0) groups.push_back(group);
    }
    for (const FileVersion& version : other.versions) add_version(versions, version);
    is_written = is_written || other.is_written;
    is_overwritten = is_overwritten || other.is_overwritten;
    is_rewound = is_rewound || other.is_rewound;
    is_held_open = is_held_open || other.is_held_open;
    return *this != before;
}

}  // namespace ductile
