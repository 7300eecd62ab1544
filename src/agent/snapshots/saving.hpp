#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "agent/background_task.hpp"
#include "agent/job/local_job.hpp"
#include "link/snapshot_messages.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::agent {

/// One snapshot on one node, from the hold until its ranks' pieces are on the cache.
class Saving {
public:
    /// Holds the ranks.
    Saving(LocalJob& job, const HoldForSnapshot& hold);

    int number() const { return report_.number; }
    /// The call is agreed, and the ranks there are told to save.
    void begin(const SaveSnapshot& save);
    void hear(Member& member, const link::Saved& saved);
    /// Answers the ranks that wait, at the gate or for a verdict.
    void end(bool suspends);

private:
    void note_tracked(const SavedRank& rank, const link::Saved& saved);
    void fail(const std::string& cause);
    void report_progress();
    void shelve();
    void give_up();

    LocalJob& job_;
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
