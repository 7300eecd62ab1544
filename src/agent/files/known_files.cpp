#include "agent/files/known_files.hpp"

#include <algorithm>
#include <utility>

#include "files/protocol.h"

namespace ductile::agent {

KnownFiles::KnownFiles(io::EventLoop& loop, OnLearnt on_learnt)
    : on_learnt_(std::move(on_learnt)), checksums_(loop, [this](const std::string& path, const FileVersion& version) {
          learn(path, {.versions = {version}});
      }) {}

void KnownFiles::learn(const std::string& path, const FileFacts& facts, bool is_own) {
    const auto [entry, is_new] = files_.try_emplace(path);
    FileFacts& known = entry->second;
    const bool had_target = !known.target.empty();
    if (!known.learn(facts)) return;
    if (is_new) paths_.emplace(path, path);
    if (!had_target && !known.target.empty() && known.target != path) paths_.emplace(known.target, path);
    on_learnt_(path, known, is_own);
    add_own_writes(path);
}

void KnownFiles::add_own_writes(const std::string& path) {
    learn(path, {.is_written = was_written_here(path) || was_written_here(files_.at(path).target),
                 .is_overwritten = overwritten_.contains(file_key(path.c_str()))});
}

/// To rename a folder is to write all that it holds.
bool KnownFiles::was_written_here(std::string path) const {
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) {
        if (written_.contains(file_key(path.c_str()))) return true;
    }
    return false;
}

bool KnownFiles::has_been_read(const std::string& path) const {
    const auto entry = files_.find(path);
    return entry != files_.end() && !entry->second.versions.empty();
}

void KnownFiles::note_reading(const std::string& path, const std::string& target, const FileStamp& stamp, int group) {
    learn(path, {.target = target, .groups = {group}, .versions = {{.stamp = stamp}}});
    if (is_constant(path)) checksums_.add(path, stamp);
}

void KnownFiles::note_writing(const std::string& path) {
    if (!written_.insert(file_key(path.c_str())).second) return;
    for (auto entry = paths_.lower_bound(path); entry != paths_.end() && entry->first.starts_with(path); ++entry) {
        add_own_writes(entry->second);
    }
}

void KnownFiles::note_truncation(const std::string& path, MemberId member) {
    note_writing(path);
    const auto [last, is_first] = last_truncated_by_.try_emplace(file_key(path.c_str()), member);
    if (is_first || std::exchange(last->second, member) != member) return;
    overwritten_.insert(file_key(path.c_str()));
    if (files_.contains(path)) add_own_writes(path);
}

bool KnownFiles::is_constant(const std::string& path) const {
    return has_been_read(path) && !files_.at(path).is_written;
}

bool KnownFiles::differs(const std::string& path, const FileStamp& stamp) {
    if (!is_constant(path)) return false;
    const std::vector<FileVersion>& versions = files_.at(path).versions;
    const auto has_stamp = [&](const FileVersion& version) {
        // Without a checksum, a copy that has kept its time must pass for the same.
        return version.stamp == stamp ||
               (!version.checksum && version.stamp.size == stamp.size && version.stamp.modified == stamp.modified);
    };
    if (std::ranges::any_of(versions, has_stamp)) return false;
    const auto verdict = verdicts_.find(path);
    if (verdict != verdicts_.end() && verdict->second.first == stamp) return verdict->second.second;

    const auto is_comparable = [&](const FileVersion& one) { return one.checksum && one.stamp.size == stamp.size; };
    if (std::ranges::none_of(versions, is_comparable)) return true;
    const std::optional<uint32_t> checksum = checksum_of(path, stamp);
    const bool is_other = std::ranges::none_of(
        versions, [&](const FileVersion& version) { return is_comparable(version) && version.checksum == checksum; });
    if (checksum) verdicts_[path] = {stamp, is_other};
    return is_other;
}

std::vector<std::string> KnownFiles::changed_files(int group) {
    std::vector<std::string> changed;
    for (const auto& [path, facts] : files_) {
        if (facts.is_written || !std::ranges::binary_search(facts.groups, group)) continue;
        const std::optional<FileStamp> stamp = stamp_of(path);
        if (stamp && differs(path, *stamp)) changed.push_back(path);
    }
    return changed;
}

}  // namespace ductile::agent
