#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "agent/files/checksums.hpp"
#include "model/file_facts.hpp"

namespace ductile::agent {

/// One node's copy of what is known about a job's files, and the judge of whether they have changed.
class KnownFiles {
public:
    /// Called for all news, whether of this node or another.
    using OnLearnt = std::function<void(const std::string& path, const FileFacts& facts, bool is_own)>;

    KnownFiles(io::EventLoop& loop, OnLearnt on_learnt);

    void learn(const std::string& path, const FileFacts& facts, bool is_own = true);

    const FileTable& all() const { return files_; }
    bool was_written_here(std::string path) const;
    bool has_been_read(const std::string& path) const;
    /// The file's present contents become a version that the job may use.
    void note_reading(const std::string& path, const std::string& target, const FileStamp& stamp, int group);
    /// These two take a path without links. They are news only for a file of which something else is known, so the
    /// table does not grow with a job's output.
    void note_writing(const std::string& path);
    void note_truncation(const std::string& path, MemberId member);

    /// Whether the job has read the file, does not write it, and would now read other bytes. `stamp` is what the file
    /// has, or had a moment ago.
    bool differs(const std::string& path, const FileStamp& stamp);
    bool is_constant(const std::string& path) const;
    /// Those of a group's files that differ. One that is gone may not be needed again, and does not count.
    std::vector<std::string> changed_files(int group);

private:
    void add_own_writes(const std::string& path);

    OnLearnt on_learnt_;
    FileTable files_;
    std::multimap<std::string, std::string> paths_;  ///< Of `files_`, by themselves and by their targets.
    std::unordered_set<uint64_t> written_;           ///< The file_key of all that this node's processes have written.
    std::unordered_set<uint64_t> overwritten_;
    std::unordered_map<uint64_t, MemberId> last_truncated_by_;
    std::map<std::string, std::pair<FileStamp, bool>>
        verdicts_;  ///< The last stamp that was judged, and if it differs.
    ChecksumQueue checksums_;
};

}  // namespace ductile::agent
