#pragma once

#include <map>
#include <set>
#include <string>

#include "model/snapshot_state.hpp"
#include "network.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::sim {

/// An agent's pieces, by name alone. A copy takes 100 ms, and so does each step on disk. No copy reaches a node called
/// `walled`, and a folder called `full` takes nothing.
class ModelStore {
public:
    /// Those of the agents that are alive.
    using Peers = std::map<std::string, ModelStore*>;

    ModelStore(Network& network, Peers& peers, LinkId link) : network_(network), peers_(peers), link_(link) {}

    void open(const std::string& node);
    void close();
    void receive(const Packet& packet);
    void add(JobId job, const std::vector<PieceId>& pieces) { pieces_[job].insert(pieces.begin(), pieces.end()); }
    bool holds(JobId job, const std::vector<PieceId>& pieces) const;
    /// Of a pool at rest: the node has the pieces that the log says, and no others.
    void compare(const PoolState& pool) const;

private:
    void handle(const CopyPieces& order);
    void handle(const KeepPieces& order);
    void handle(const WritePieces& order);
    void handle(const DiscardFiles& order) { network_.send(link_, FilesDiscarded{order.job, order.number}); }
    void handle(const SealSnapshot& order);
    void handle(const RestoreSnapshot& order) const;
    void answer_later(const Packet& answer);

    Network& network_;
    Peers& peers_;
    LinkId link_;
    std::string node_;
    std::map<JobId, std::set<PieceId>> pieces_;
    std::map<JobId, int> tidyings_;  ///< Each stops the copies that are under way.
};

}  // namespace ductile::sim
