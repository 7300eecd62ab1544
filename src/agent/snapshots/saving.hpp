#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "agent/background_task.hpp"
#include "agent/snapshots/job_snapshots.hpp"
#include "link/snapshot_messages.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::agent {

/// One snapshot on one node, from the hold until its ranks' pieces are on the cache.
class Saving {
public:
    /// Holds the ranks.
    Saving(const JobSnapshots::Host& host, const HoldForSnapshot& hold);

    int number() const { return report_.number; }
    /// The call is agreed.
    void begin(const SaveSnapshot& save);
    /// The rank is at the agreed call.
    void tell_to_save(Member& member);
    void hear(Member& member, const link::Saved& saved);
    /// Answers the ranks that wait for a verdict.
    void end(bool suspends);

private:
    void note_tracked(const SavedRank& rank, const link::Saved& saved);
    void fail(const std::string& cause);
    void report_progress();
    void shelve();
    void give_up();

    const JobSnapshots::Host& host_;
    NodeSaved report_;
    std::map<MemberId, SavedRank> unsaved_;
    link::TakeSnapshot order_;
    std::vector<MemberId> told_;
    std::vector<std::pair<PieceId, Descriptor>> files_;
    std::optional<BackgroundTask> summing_;
    uint64_t activity_ = 0;
    io::Watch polling_;
};

}  // namespace ductile::agent
