#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "io/event_loop.hpp"
#include "model/file_facts.hpp"

namespace ductile::agent {

/// Nothing unless it is a regular file.
std::optional<FileStamp> stamp_of(const std::string& path);

/// Reads all of the file now. Nothing if it cannot be read, or does not have that stamp to the end.
std::optional<uint32_t> checksum_of(const std::string& path, const FileStamp& stamp);

/// Takes the checksums of a job's files, a slice at a time between the agent's other work. It has to be done early, as
/// nothing is left to compare with once a file has changed. Files that would cost too much get none.
class ChecksumQueue {
public:
    using OnDone = std::function<void(const std::string& path, const FileVersion& version)>;

    ChecksumQueue(io::EventLoop& loop, OnDone on_done) : loop_(loop), on_done_(std::move(on_done)) {}

    /// A small file is done within this call.
    void add(const std::string& path, const FileStamp& stamp);

private:
    struct Task {
        std::string path;
        FileStamp stamp;
        int64_t offset = 0;
        uint32_t checksum = 0;
    };

    /// False when the task is over.
    bool advance(Task& task);
    void go_on_soon();

    io::EventLoop& loop_;
    OnDone on_done_;
    std::deque<Task> tasks_;
    int64_t bytes_ = 0;  ///< Of all files that were accepted.
    io::Watch next_slice_;
};

}  // namespace ductile::agent
