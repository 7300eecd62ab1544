#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/snapshots/piece_disk.hpp"
#include "agent/snapshots/piece_transfer.hpp"
#include "base/packet.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::agent {

class PieceFetch;

/// A node's pieces of snapshots. They outlive the job's processes, until the coordinator frees them.
class PieceStore {
public:
    struct Surroundings {
        io::EventLoop& loop;
        std::string node;
        std::function<void(const Packet&)> send;  ///< To the coordinator.
        /// Where to listen for peers, as for `--listen`. It may throw Error.
        std::function<std::string()> listening_address;
    };

    explicit PieceStore(Surroundings surroundings);
    ~PieceStore();
    PieceStore(const PieceStore&) = delete;
    PieceStore& operator=(const PieceStore&) = delete;

    /// False for a message that is not for a store.
    bool handle(const Packet& packet);

    io::EventLoop& loop() const { return surroundings_.loop; }
    const std::string& node() const { return surroundings_.node; }
    std::string listening_address() const { return surroundings_.listening_address(); }
    PieceCache& cache() const { return *cache_; }

    /// Asks a peer how to reach it. The answer may never come, and none does once the result is dropped.
    io::Watch seek(JobId job, const std::string& peer, std::function<void(const PeerFound&)> on_found);

private:
    void obey(const CopyPieces& copy);
    void obey(const KeepPieces& keep);
    void obey(const PeerSought& sought);
    void obey(const PeerFound& found);

    Surroundings surroundings_;
    std::shared_ptr<PieceCache> cache_ = std::make_shared<PieceCache>();
    PieceDisk disk_{surroundings_.loop, *cache_, surroundings_.send};
    std::map<std::string, PieceServer> servers_;  ///< By address: a pool may open its port to other hosts later.
    uint64_t last_question_ = 0;
    std::map<uint64_t, std::weak_ptr<std::function<void(const PeerFound&)>>> questions_;
    std::map<JobId, std::list<std::unique_ptr<PieceFetch>>> copying_;
};

}  // namespace ductile::agent
