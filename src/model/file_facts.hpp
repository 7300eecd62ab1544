#pragma once

// What a job's processes have shown about the files that they use. Agents learn it, and the coordinator keeps it.

#include <array>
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

/// How the next process that writes a file is to go on with it.
enum class FileUse {
    none,
    log,         ///< At its end, even if the process asks to truncate it.
    empty_log,   ///< The same, but it had nothing yet when a program without epochs was asked to stop.
    rewound,     ///< At its beginning.
    compressed,  ///< Not at all.
};
constexpr auto enum_names(FileUse /*tag*/) { return std::array{"none", "log", "empty_log", "rewound", "compressed"}; }

struct FileFacts {
    std::string target;       ///< Its path without links, when it was read.
    std::vector<int> groups;  ///< Those that have read it, in rising order.
    /// What they have read. There are several where the first nodes each had their own.
    std::vector<FileVersion> versions;
    bool is_written = false;
    bool is_overwritten = false;  ///< One member has truncated it more than once.
    FileUse use = FileUse::none;
    int64_t use_number = 0;  ///< Counts the changes of `use`, so that the latest holds.
    /// Its digests when the first processes had written it, before any epoch. Each may have seen another.
    std::vector<int64_t> preambles;
    bool has_progress = false;  ///< It has had other contents than those, at a resize or snapshot.
    DUCTILE_RECORD("file_facts", target, groups, versions, is_written, is_overwritten, use, use_number, preambles,
                   has_progress)
    bool operator==(const FileFacts&) const = default;

    bool is_preamble() const { return !preambles.empty() && !has_progress; }
    /// Adds what `other` knows. False if that is nothing new.
    bool learn(const FileFacts& other);
};

/// By absolute path.
using FileTable = std::map<std::string, FileFacts>;

/// What a snapshot keeps of it, so that a resumed job knows how to go on with each output. Empty if there is nothing.
std::string describe_outputs(const FileTable& files);
FileTable parse_outputs(const std::string& description);

/// Both ways between an agent and the coordinator, which passes news on to the job's nodes.
struct FilesSeen {
    JobId job = 0;
    FileTable files;
    DUCTILE_RECORD("files_seen", job, files)
};

}  // namespace ductile
