#pragma once

// What is known of a job's snapshots: part of the fold of the log.

#include <optional>
#include <string>
#include <vector>

#include "base/packet.hpp"
#include "model/snapshot_events.hpp"

namespace ductile {

/// With which `ductile run` exits: EX_TEMPFAIL.
constexpr int suspended_status = 75;

struct MemorySnapshot {
    SnapshotMark mark;
    std::vector<Parcel> parcels;
    DUCTILE_RECORD("memory_snapshot", mark, parcels)
};

struct DiskSnapshot {
    SnapshotMark mark;
    std::string folder;
    DUCTILE_RECORD("disk_snapshot", mark, folder)
};

/// What a job would go on from, if its processes ended now.
struct Restorable {
    /// The latest that is whole. Without one, and without a `loss`, there has been none yet.
    std::optional<SnapshotMark> mark;
    std::string folder;  ///< Empty if it is in memory.
    /// "both copies of rank 2's piece of snapshot 7 are gone". With a `mark`, why that is an earlier one, from disk.
    std::string loss;
};

struct SnapshotsState {
    int last_number = 0;  ///< Of the last that was begun, whatever became of it.
    std::optional<MemorySnapshot> in_memory;
    std::optional<DiskSnapshot> on_disk;
    bool is_suspended = false;
    DUCTILE_RECORD("snapshots_state", last_number, in_memory, on_disk, is_suspended)

    Restorable restorable() const;
};

/// Each rank's piece, and its constant piece if it has one.
std::vector<PieceId> pieces_of(const std::vector<SavedRank>& ranks, int snapshot);

}  // namespace ductile
