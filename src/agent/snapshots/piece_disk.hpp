#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/background_task.hpp"
#include "agent/snapshots/piece_cache.hpp"
#include "base/packet.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::agent {

/// Takes pieces from the cache to the disk. Work on one folder is done in order, and off the loop.
class PieceDisk {
public:
    using Send = std::function<void(const Packet&)>;

    PieceDisk(io::EventLoop& loop, const PieceCache& cache, Send send)
        : loop_(loop), cache_(cache), send_(std::move(send)) {}

    void handle(const WritePieces& write);
    void handle(const DiscardFiles& discard);
    void handle(const SealSnapshot& seal);

    struct WrittenFiles;

private:
    /// Gives the answer for the coordinator.
    using Task = std::function<Packet(WrittenFiles&)>;
    struct Folder {
        std::shared_ptr<WrittenFiles> files;
        std::deque<Task> tasks;  ///< The first is under way.
        std::optional<BackgroundTask> task;
        io::Watch reporting;  ///< Of progress, so that a slow disk misses no deadline.
    };

    void enqueue(const std::string& path, Task task);
    void run_first(Folder& folder);

    io::EventLoop& loop_;
    const PieceCache& cache_;
    Send send_;
    std::map<std::string, Folder> folders_;
};

}  // namespace ductile::agent
