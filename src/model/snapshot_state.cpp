#include "model/snapshot_state.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ductile {
namespace {

std::string describe_loss(const MemorySnapshot& snapshot) {
    const auto lost = std::ranges::find_if(snapshot.parcels, [](const Parcel& one) { return one.holders.empty(); });
    if (lost == snapshot.parcels.end() || lost->ranks.empty()) return "";
    const SavedRank& first = lost->ranks.front();
    int rank = first.rank;
    for (const Parcel& parcel : snapshot.parcels) {
        for (const SavedRank& other : parcel.ranks) rank += other.group < first.group ? 1 : 0;
    }
    return fmt::format("both copies of rank {}'s piece of snapshot {} are gone", rank, snapshot.mark.number);
}

}  // namespace

Restorable SnapshotsState::restorable() const {
    const std::string loss = in_memory ? describe_loss(*in_memory) : "";
    const bool disk_is_later = on_disk && (!in_memory || on_disk->mark.number > in_memory->mark.number);
    if (in_memory && loss.empty() && !disk_is_later) return {.mark = in_memory->mark};
    if (!on_disk) return {.loss = loss};
    const bool is_earlier = in_memory && on_disk->mark.number < in_memory->mark.number;
    return {.mark = on_disk->mark, .folder = on_disk->folder, .loss = is_earlier ? loss : ""};
}

std::vector<PieceId> pieces_of(const std::vector<SavedRank>& ranks, int snapshot) {
    std::vector<PieceId> pieces;
    for (const SavedRank& rank : ranks) {
        pieces.push_back({snapshot, rank.member, false});
        if (rank.constants != 0) pieces.push_back({rank.constants, rank.member, true});
    }
    return pieces;
}

}  // namespace ductile
