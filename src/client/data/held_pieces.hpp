#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/data/move_group.hpp"
#include "client/data/registry.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {

/// What one old rank had, as its pieces hold it.
struct OldRank {
    struct Contents {
        std::span<const std::byte> data;
        std::span<const std::byte> offsets;
    };
    int rank = 0;
    std::map<std::string, Contents> contents;
};

/// The pieces of a group's snapshot, spread over its new ranks in any way. A rank holds any number, and sends from one
/// in each round.
class HeldPieces {
public:
    /// Collective. Makes the holders the crew's old side. Throws Error where the pieces do not make one snapshot.
    HeldPieces(MoveGroup& crew, const std::vector<snapshot::MappedFile>& files);

    /// Of old rank 0.
    const snapshot::Description& description() const { return description_; }
    /// By round.
    const std::vector<OldRank>& own() const { return own_; }
    int rounds() const { return rounds_; }
    int round_of(int old_rank) const { return round_of_.at(old_rank); }

private:
    void find_holders(MoveGroup& crew);
    OldRank read(int rank) const;

    std::map<int, snapshot::Piece> pieces_;
    std::map<int, snapshot::Piece> constant_pieces_;
    snapshot::Description description_;
    std::vector<OldRank> own_;
    std::vector<int> round_of_;
    int rounds_ = 0;
};

/// For a piece whose checksum was right, and whose contents are not.
[[noreturn]] void throw_corrupt(int old_rank, const std::string& fault);

/// Collective. Fills the objects of `registry`, which are those of the snapshot, and delivers them.
///
/// At the old size, boundaries, items and parcels return to where they were. At another, they go where a resize would
/// take them, except that the data of a name whose callbacks are not known yet is only spread out.
void restore_objects(Registry& registry, MoveGroup& crew, const HeldPieces& pieces);

}  // namespace ductile::client
