#include "client/data/held_pieces.hpp"

#include <algorithm>

#include "base/binary.hpp"
#include "base/error.hpp"

namespace ductile::client {

void throw_corrupt(int old_rank, const std::string& fault) {
    throw Error("the snapshot is corrupt: the piece of rank " + std::to_string(old_rank) + " " + fault);
}

HeldPieces::HeldPieces(MoveGroup& crew, const std::vector<snapshot::MappedFile>& files) {
    for (const snapshot::MappedFile& file : files) {
        const snapshot::Piece piece(file);
        (piece.description().is_constant ? constant_pieces_ : pieces_).emplace(piece.description().rank, piece);
    }
    find_holders(crew);

    std::string encoded;
    if (pieces_.contains(0)) binary::write(encoded, pieces_.at(0).description());
    crew.broadcast(encoded);
    std::string_view rest = encoded;
    description_ = binary::read<snapshot::Description>(rest);
    for (const auto& entry : pieces_) own_.push_back(read(entry.first));
}

void HeldPieces::find_holders(MoveGroup& crew) {
    std::vector<int64_t> old_size{1};
    for (const auto& [rank, piece] : pieces_) old_size[0] = std::max<int64_t>(old_size[0], piece.description().size);
    crew.take_highest(old_size);
    std::vector<int64_t> highest(static_cast<size_t>(old_size[0]), layout::no_rank);
    for (const auto& entry : pieces_) highest[entry.first] = crew.rank();
    crew.take_highest(highest);
    std::erase_if(pieces_, [&](const auto& entry) { return highest[entry.first] != crew.rank(); });

    std::vector<int> holders;
    std::vector<int> pieces_of(static_cast<size_t>(crew.size()));
    for (const int64_t holder : highest) {
        if (holder == layout::no_rank) {
            throw Error("the snapshot is incomplete: no rank has got the piece of rank " +
                        std::to_string(holders.size()));
        }
        holders.push_back(static_cast<int>(holder));
        round_of_.push_back(pieces_of[holder]++);
    }
    rounds_ = std::ranges::max(pieces_of);
    crew.send_from(std::move(holders));
}

OldRank HeldPieces::read(int rank) const {
    const snapshot::Description& own = pieces_.at(rank).description();
    if (own.snapshot != description_.snapshot || own.size != std::ssize(round_of_) ||
        own.entries.size() != description_.entries.size()) {
        throw_corrupt(rank, "does not go with that of rank 0");
    }
    OldRank old{.rank = rank};
    for (const auto& [name, roots] : description_.entries) {
        const snapshot::Piece* piece = &pieces_.at(rank);
        if (own.entries.contains(name) && own.entries.at(name).is_constant) {
            const auto found = constant_pieces_.find(rank);
            if (found == constant_pieces_.end() || found->second.description().snapshot != own.constants) {
                throw_corrupt(rank, "has come without its constant data");
            }
            piece = &found->second;
        }
        const auto entry = piece->description().entries.find(name);
        if (entry == piece->description().entries.end() || entry->second.shape != roots.shape) {
            throw_corrupt(rank, "does not hold \"" + name + "\" as that of rank 0 does");
        }
        const auto bytes_at = [piece](snapshot::Extent extent) {
            const std::string_view bytes = piece->bytes_at(extent);
            return std::as_bytes(std::span(bytes));
        };
        old.contents[name] = {bytes_at(entry->second.data), bytes_at(entry->second.offsets)};
    }
    return old;
}

}  // namespace ductile::client
