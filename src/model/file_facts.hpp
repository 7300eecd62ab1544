#pragma once

// What a job's processes have shown about the files that they use. Agents learn it, and the coordinator keeps it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// A file with an equal stamp has equal contents. One with another stamp may have.
struct FileStamp {
    int64_t size = 0;
    int64_t modified = 0;  ///< mtime and ctime, in nanoseconds.
    int64_t changed = 0;
    DUCTILE_RECORD("file_stamp", size, modified, changed)
    bool operator==(const FileStamp&) const = default;
};

struct FileVersion {
    FileStamp stamp;
    std::optional<uint32_t> checksum;
    DUCTILE_RECORD("file_version", stamp, checksum)
    bool operator==(const FileVersion&) const = default;
};

struct FileFacts {
    std::string target;       ///< Its path without links, when it was read.
    std::vector<int> groups;  ///< Those that have read it.
    /// What they have read. There are several where the first nodes each had their own.
    std::vector<FileVersion> versions;
    bool is_written = false;
    bool is_overwritten = false;  ///< One member has truncated it more than once.
    bool is_rewound = false;      ///< It is kept open, and used from its beginning again and again.
    bool is_held_open = false;    ///< For writing, by a program without epochs, when a resize began.
    DUCTILE_RECORD("file_facts", target, groups, versions, is_written, is_overwritten, is_rewound, is_held_open)
    bool operator==(const FileFacts&) const = default;

    /// Adds what `other` knows. False if that is nothing new.
    bool learn(const FileFacts& other);
};

/// By absolute path.
using FileTable = std::map<std::string, FileFacts>;

/// Both ways between an agent and the coordinator, which passes news on to the job's nodes.
struct FilesSeen {
    JobId job = 0;
    FileTable files;
    DUCTILE_RECORD("files_seen", job, files)
};

}  // namespace ductile
