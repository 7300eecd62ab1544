#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/snapshots/copies.hpp"
#include "core/snapshots/round.hpp"
#include "core/state/context.hpp"
#include "model/job_spec.hpp"

namespace ductile::core {

/// When a job takes snapshots, and what becomes of a wish to suspend it. What it has is in JobState::snapshots.
class Snapshots {
public:
    struct Suspension {
        std::string folder;
        std::string reason;
        Time since;
        Time deadline;        ///< For its round to begin.
        Time last_for_peers;  ///< From then on it does not wait for coupled jobs.
        std::vector<LinkId> waiters;
    };
    struct State {
        SnapshotCopies::State copies;
        std::optional<Suspension> suspension;
        bool is_requested = false;    ///< By the program.
        bool serves_request = false;  ///< The round does.
        bool is_restoring = false;
        bool is_closed = false;
        std::optional<Time> next_periodic;
        Duration retry_time{};
        Time rest_until{};
        /// The same node seals for as long as it can, so that no sweep of its own can overlap with another's seal.
        std::string sealer;
        std::set<std::string> complaints;  ///< Since the last snapshot that went well.
        bool has_told_of_wait = false;
        std::vector<std::string> notices;
        std::optional<SnapshotRound::State> round;
    };

    Snapshots(Context& context, JobId job, State& state) : context_(context), job_(job), state_(state) {}

    /// The job's part in a review.
    struct Situation {
        const JobSpec& spec;
        bool can_begin = false;     ///< It computes, and no resize is under way.
        bool is_restoring = false;  ///< Its founders may be reading a snapshot.
        MemberId next_member = 0;
        bool must_end = false;  ///< Also if it cannot be suspended.
        uint64_t input_prologue = 0;
        bool awaits_peers = false;  ///< As in Relations.
    };
    /// Gives what the job's user should be told.
    std::vector<std::string> review(const Situation& situation);
    /// False for a message that is not about snapshots.
    bool receive(const std::string& node, const Packet& packet);

    /// Throws Error if it is being suspended into another folder. `waiter` is answered if this fails, which it does
    /// unless it can begin within `patience`.
    void suspend(const std::string& folder, const std::string& reason, std::optional<LinkId> waiter, Duration patience);
    void refuse_suspension(const std::string& cause, bool goes_on = true);
    /// A suspension has just failed, and one that nobody asked for should wait.
    bool is_resting() const { return !context_.due(state_.rest_until); }
    bool is_suspending() const { return state_.round && round().plan().suspends; }
    /// The round of a suspension, until its ranks have begun to save.
    std::optional<SnapshotRound> suspension_under_way() const {
        return is_suspending() && !round().is_agreed() ? std::optional(round()) : std::nullopt;
    }
    /// They are past that.
    bool is_leaving() const { return (is_suspending() && round().is_agreed()) || job().snapshots.is_suspended; }
    /// The ranks are saving, or wait to be suspended, so they cannot be held for a resize.
    bool occupies_ranks() const { return state_.round && round().occupies_ranks(); }
    /// Puts off a snapshot on which the ranks have not yet agreed.
    void yield(const std::string& cause);

    /// The epoch has ended. What is on its way to the disk goes on.
    void interrupt(const std::string& cause);
    /// Tells founders where the last whole snapshot is, if there is one. Between OpenJob and StartMembers.
    void restore_on(const Seats& seats);
    /// A rank has finished its work.
    void wind_down();
    /// No further snapshot will begin, and a suspension that has not got to the disk fails.
    void close(const std::string& cause);
    bool is_writing() const { return state_.round && round().is_on_disk_steps(); }
    /// These two are for just before and just after the job's end. The first frees the nodes' memory.
    void discard();
    void answer_waiters();

    /// Whether the job would lose something if the node left now.
    bool needs(const std::string& node) const;

private:
    const JobState& job() const { return context_.job(job_); }
    /// There must be one.
    SnapshotRound round() const { return {context_, job_, *state_.round}; }
    void drop_round(const std::string& cause);
    void conclude_round(const Situation& situation);
    void begin_if_due(const Situation& situation);
    void complain(std::string cause, const std::string& notice);
    void introduce(const PeerSought& sought);

    Context& context_;
    JobId job_;
    State& state_;
    SnapshotCopies copies_{context_, job_, state_.copies};
};

}  // namespace ductile::core
