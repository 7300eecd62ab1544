#include "model_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/pool_state.hpp"

namespace ductile::sim {
namespace {

constexpr Duration bulk_time = std::chrono::milliseconds(100);

}  // namespace

void ModelStore::open(const std::string& node) {
    node_ = node;
    peers_[node] = this;
}

void ModelStore::close() {
    std::erase_if(peers_, [this](const auto& peer) { return peer.second == this; });
    pieces_.clear();
}

void ModelStore::receive(const Packet& packet) {
    packet.dispatch<CopyPieces, KeepPieces, WritePieces, DiscardFiles, SealSnapshot, RestoreSnapshot>(
        [this](const auto& order) { handle(order); });
}

bool ModelStore::holds(JobId job, const std::vector<PieceId>& pieces) const {
    return pieces_.contains(job) &&
           std::ranges::all_of(pieces, [&](const auto& id) { return pieces_.at(job).contains(id); });
}

void ModelStore::answer_later(const Packet& answer) {
    network_.after(bulk_time, [this, answer] { network_.send(link_, answer); });
}

void ModelStore::handle(const CopyPieces& order) {
    network_.after(bulk_time + network_.delay(), [this, order, tidyings = tidyings_[order.job]] {
        if (tidyings != tidyings_[order.job]) return;
        const bool succeeds = node_ != "walled" && std::ranges::any_of(order.holders, [&](const std::string& holder) {
                                  return peers_.contains(holder) && peers_.at(holder)->holds(order.job, order.pieces);
                              });
        if (succeeds) add(order.job, order.pieces);
        const std::string error = succeeds ? "" : fmt::format("from {}: no answer", order.holders.front());
        network_.send(link_, PiecesCopied{order.job, order.number, order.parcel, error});
    });
}

void ModelStore::handle(const KeepPieces& order) {
    ++tidyings_[order.job];
    std::erase_if(pieces_[order.job], [&](const PieceId& id) { return std::ranges::count(order.pieces, id) == 0; });
}

void ModelStore::handle(const WritePieces& order) {
    require(holds(order.job, pieces_of(order.ranks, order.number)), node_ + " is to write pieces that it has freed");
    answer_later(PiecesWritten{order.job, order.number, {}, order.folder == "full" ? "the disk is full" : ""});
}

void ModelStore::handle(const SealSnapshot& order) { answer_later(PiecesWritten{order.job, order.manifest.number}); }

void ModelStore::handle(const RestoreSnapshot& order) const {
    const auto& present = network_.state().jobs.at(order.job).snapshots.in_memory;
    if (!order.folder.empty() || !present || present->mark.number != order.number) return;
    for (const Parcel& parcel : present->parcels) {
        for (const std::string& holder : parcel.holders) {
            require(
                !peers_.contains(holder) || peers_.at(holder)->holds(order.job, pieces_of(parcel.ranks, order.number)),
                fmt::format("{} has freed pieces of snapshot {}, which is being restored", holder, order.number));
        }
    }
}

void ModelStore::compare(const PoolState& pool) const {
    for (const auto& [id, job] : pool.jobs) {
        std::set<PieceId> logged;
        const MemorySnapshot snapshot = job.snapshots.in_memory.value_or(MemorySnapshot());
        for (const Parcel& parcel : snapshot.parcels) {
            if (std::ranges::count(parcel.holders, node_) == 0) continue;
            for (const PieceId& piece : pieces_of(parcel.ranks, snapshot.mark.number)) logged.insert(piece);
        }
        require(logged == (pieces_.contains(id) ? pieces_.at(id) : std::set<PieceId>()),
                fmt::format("{} has other pieces of {} than the log says", node_, job.name));
    }
}

}  // namespace ductile::sim
