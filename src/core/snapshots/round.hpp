#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/state/agreement.hpp"
#include "core/state/context.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::core {

class SnapshotCopies;

/// One try at a snapshot; protocol/snapshot_messages.hpp has the protocol.
class SnapshotRound {
public:
    struct Plan {
        std::string reason;
        /// The ranks wait until it is on disk, and then leave. It is not copied between nodes.
        bool suspends = false;
        /// All but its pieces and its mark. Without a folder, the snapshot stays in memory.
        SealSnapshot seal;
        std::string sealer;  ///< The node that seals it.
        Duration step_timeout{};
        uint64_t input_prologue = 0;
    };
    enum class Step { prepare, agree, save, copy, write, seal, discard, over };
    struct State {
        Plan plan;
        SnapshotMark mark;
        NodeNames nodes;  ///< Of the ranks.
        Step step = Step::prepare;
        Time step_began{};
        Time deadline{};
        NodeNames awaited;
        Agreement agreement;
        Duration pause{};
        std::vector<Parcel> parcels;           ///< In the order of the nodes that make them, each its first holder.
        std::map<int, TrackedByRank> tracked;  ///< By group.
        std::map<int, std::string> targets;    ///< Of the copies under way, by parcel.
        std::string error;                     ///< The first that a node has reported, while others are awaited.
        bool is_taken = false;
        std::string failure;
    };

    SnapshotRound(Context& context, JobId job, State& state) : context_(context), job_(job), state_(state) {}

    /// Comes first.
    void begin(Plan plan);

    const Plan& plan() const { return state_.plan; }
    bool is_agreed() const { return state_.step > Step::agree; }
    /// The ranks of a suspension are at the agreed call, and wait for `save` or `put_off`.
    bool is_standing() const { return state_.step == Step::agree && state_.agreement.step == Agreement::Step::reached; }
    bool is_put_off() const { return state_.plan.suspends && state_.step == Step::prepare; }
    /// Some nodes have yet to stop their ranks' counters.
    bool is_holding() const { return state_.step == Step::agree && state_.agreement.step == Agreement::Step::hold; }
    /// The program has not come to a call within a step's time. Only a suspension fails of that.
    bool is_kept_waiting() const { return awaits_first_rank() && context_.due(state_.deadline); }
    bool occupies_ranks() const { return state_.step == Step::save || (state_.plan.suspends && !is_over()); }
    /// There are pieces on the nodes that only it knows of.
    bool keeps_pieces() const { return is_agreed() && !state_.is_taken; }
    bool is_taken() const { return state_.is_taken; }
    bool is_on_disk_steps() const { return state_.step >= Step::write && !is_over(); }
    bool is_over() const { return state_.step == Step::over; }
    /// Empty unless it has failed.
    const std::string& failure() const { return state_.failure; }
    /// Whether it waits for the node, or for a copy from it.
    bool needs(const std::string& node) const;

    /// False for a message that is not this round's.
    bool receive(const std::string& node, const Packet& packet, SnapshotCopies& copies);
    void review(SnapshotCopies& copies);
    void save(SnapshotCopies& copies);
    /// Lets standing ranks go on, until `hold`.
    void put_off();
    void hold();
    void fail(const std::string& cause);

private:
    const JobState& job() const { return context_.job(job_); }
    bool is_awaited(Step step, int number, const std::string& node);
    void enter(Step step, NodeNames awaited, int64_t bytes = 0);
    bool awaits_first_rank() const {
        return state_.step == Step::agree && state_.agreement.step == Agreement::Step::arrive;
    }
    void follow_agreement();
    void saved(const std::string& node, const NodeSaved& saved, SnapshotCopies& copies);
    void copy(SnapshotCopies& copies);
    void copied(const std::string& node, const PiecesCopied& copied, SnapshotCopies& copies);
    void copying_failed(const std::string& cause);
    void complete(SnapshotCopies& copies);
    void write();
    void written(const std::string& node, const PiecesWritten& written);
    void sealed(const std::string& node, const PiecesWritten& sealed);
    std::string describe_delay() const;

    Context& context_;
    JobId job_;
    State& state_;
};

}  // namespace ductile::core
