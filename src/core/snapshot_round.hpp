#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/agreement.hpp"
#include "core/context.hpp"
#include "model/snapshot_messages.hpp"

namespace ductile::core {

class SnapshotCopies;

/// One try at a snapshot; model/snapshot_messages.hpp has the protocol.
class SnapshotRound {
public:
    struct Plan {
        std::string reason;
        /// The ranks wait until it is on disk, and then leave. It is not copied between nodes.
        bool suspends = false;
        /// All but its files and most of its mark. Without a folder, the snapshot stays in memory.
        SealSnapshot seal;
        std::string scribe;  ///< The node that seals it.
        Duration step_timeout{};
    };

    SnapshotRound(Context& context, JobId job, Plan plan);
    /// For a checkpoint to fill in.
    SnapshotRound(Context& context, JobId job) : context_(context), job_(job) {}

    const Plan& plan() const { return plan_; }
    bool is_agreed() const { return step_ > Step::agree; }
    /// The program has not come to a call within a step's time. Only a suspension fails of that.
    bool is_kept_waiting() const { return awaits_first_rank() && context_.due(deadline_); }
    bool occupies_ranks() const { return step_ == Step::save || (plan_.suspends && !is_over()); }
    /// There are pieces on the nodes that only it knows of.
    bool keeps_pieces() const { return is_agreed() && !is_taken_; }
    bool is_taken() const { return is_taken_; }
    bool is_on_disk_steps() const { return step_ >= Step::write && !is_over(); }
    bool is_over() const { return step_ == Step::over; }
    /// Empty unless it has failed.
    const std::string& failure() const { return failure_; }
    /// Whether it waits for the node, or for a copy from it.
    bool needs(const std::string& node) const;

    /// False for a message that is not this round's.
    bool receive(const std::string& node, const Packet& packet, SnapshotCopies& copies);
    void review(SnapshotCopies& copies);
    void fail(const std::string& cause);

private:
    enum class Step { agree, save, copy, write, seal, discard, over };

    const JobState& job() const { return context_.state().jobs.at(job_); }
    bool is_awaited(Step step, int number, const std::string& node);
    void enter(Step step, NodeNames awaited, int64_t bytes = 0);
    bool awaits_first_rank() const { return step_ == Step::agree && agreement_.step() == Agreement::Step::arrive; }
    void follow_agreement(SnapshotCopies& copies);
    void saved(const std::string& node, const NodeSaved& saved, SnapshotCopies& copies);
    void copy(SnapshotCopies& copies);
    void copied(const std::string& node, const PiecesCopied& copied, SnapshotCopies& copies);
    void copying_failed(const std::string& cause);
    void complete(SnapshotCopies& copies);
    void write();
    void written(const std::string& node, const PiecesWritten& written);
    void sealed(const std::string& node, const SnapshotSealed& sealed);
    std::string describe_delay() const;

    Context& context_;
    JobId job_;
    Plan plan_;
    SnapshotMark mark_;
    NodeNames nodes_;  ///< Of the ranks.

    Agreement agreement_;
    Step step_ = Step::agree;
    Time step_began_{};
    Time deadline_{};
    NodeNames awaited_;
    Duration pause_{};
    std::map<std::string, Parcel> parcels_;  ///< By the node that made it.
    std::map<int, TrackedByRank> tracked_;   ///< By group.
    std::map<int, std::string> targets_;     ///< Of the copies under way, by parcel.
    std::string error_;                      ///< The first that a node has reported, while others are awaited.
    bool is_taken_ = false;
    std::string failure_;

    DUCTILE_KEEPS(job_, plan_, mark_, nodes_, step_, step_began_, deadline_, awaited_, agreement_, pause_, parcels_,
                  tracked_, targets_, error_, is_taken_, failure_)
};

}  // namespace ductile::core
