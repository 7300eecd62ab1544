#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/data/piece_file.hpp"
#include "client/data/registry.hpp"
#include "client/data/tracked_data.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {

/// Copies what a rank has into the pieces of its snapshots, and keeps their files for later ones.
class Saver {
public:
    /// Local. Where it cannot save, the report has an error that begins with `who`, and the data is as it was. It
    /// throws only when a callback of packed data fails, which leaves that data in doubt.
    SavedData save(const Registry& registry, const link::TakeSnapshot& order, const std::string& group,
                   const std::string& who);
    /// For a new epoch, in which other nodes may hold the copies.
    void forget_constants();

private:
    SavedData write(const Registry& registry, const link::TakeSnapshot& order, const std::string& group);
    void update_constant_piece(const Registry& registry, const link::TakeSnapshot& order,
                               snapshot::Description description);
    std::unique_ptr<PieceFile> take_free_file(const std::vector<int>& keep);

    std::map<int, std::unique_ptr<PieceFile>> files_;  ///< By the snapshot that each holds.
    std::unique_ptr<PieceFile> constant_file_;
    bool is_constant_file_on_disk_ = false;
    int constant_number_ = 0;
};

}  // namespace ductile::client
