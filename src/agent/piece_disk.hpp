#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/errand.hpp"
#include "agent/shelf.hpp"
#include "base/packet.hpp"
#include "model/snapshot_messages.hpp"

namespace ductile::agent {

/// Takes pieces from the shelf to the disk. Work on one folder is done in order, and off the loop.
class PieceDisk {
public:
    using Send = std::function<void(const Packet&)>;

    PieceDisk(io::EventLoop& loop, const Shelf& shelf, Send send)
        : loop_(loop), shelf_(shelf), send_(std::move(send)) {}

    void handle(const WritePieces& write);
    void handle(const DiscardFiles& discard);
    void handle(const SealSnapshot& seal);

    struct Ledger;

private:
    /// Gives the answer for the coordinator.
    using Task = std::function<Packet(Ledger&)>;
    struct Folder {
        std::shared_ptr<Ledger> ledger;
        std::deque<Task> tasks;  ///< The first is under way.
        std::optional<Errand> errand;
        io::Watch reporting;  ///< Of progress, so that a slow disk misses no deadline.
    };

    void enqueue(const std::string& path, Task task);
    void run_first(Folder& folder);

    io::EventLoop& loop_;
    const Shelf& shelf_;
    Send send_;
    std::map<std::string, Folder> folders_;
};

}  // namespace ductile::agent
