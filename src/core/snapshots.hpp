#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/context.hpp"
#include "core/snapshot_copies.hpp"
#include "core/snapshot_round.hpp"
#include "model/job_spec.hpp"

namespace ductile::core {

/// When a job takes snapshots, and what becomes of a wish to suspend it. What it has is in JobState::snapshots.
class Snapshots {
public:
    Snapshots(Context& context, JobId job) : context_(context), job_(job) {}

    /// The job's part in a review.
    struct Situation {
        const JobSpec& spec;
        bool can_begin = false;     ///< It computes, and no resize is under way.
        bool is_restoring = false;  ///< Its founders may be reading a snapshot.
        MemberId next_member = 0;
        bool must_end = false;  ///< Also if it cannot be suspended.
        uint64_t input_prologue = 0;
    };
    /// Gives what the job's user should be told.
    std::vector<std::string> review(const Situation& situation);
    /// False for a message that is not about snapshots.
    bool receive(const std::string& node, const Packet& packet);

    /// Throws Error if it is being suspended into another folder. `waiter` is answered if this fails, which it does
    /// unless it can begin within `patience`.
    void suspend(const std::string& folder, const std::string& reason, std::optional<LinkId> waiter, Duration patience);
    bool wants_suspension() const { return suspension_.has_value(); }
    /// A suspension has just failed, and one that nobody asked for should wait.
    bool is_resting() const { return !context_.due(rest_until_); }
    bool is_suspending() const { return round_ && round_->plan().suspends; }
    /// The ranks are saving, or wait to be suspended, so they cannot be held for a resize.
    bool occupies_ranks() const { return round_ && round_->occupies_ranks(); }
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
    bool is_writing() const { return round_ && round_->is_on_disk_steps(); }
    /// These two are for just before and just after the job's end. The first frees the nodes' memory.
    void discard();
    void answer_waiters();

    /// Whether the job would lose something if the node left now.
    bool needs(const std::string& node) const;

private:
    struct Suspension {
        std::string folder;
        std::string reason;
        Time since;
        Time deadline;  ///< For its round to begin.
        std::vector<LinkId> waiters;
    };

    const JobState& job() const { return context_.state().jobs.at(job_); }
    void drop_round(const std::string& cause);
    void conclude_round(const Situation& situation);
    void begin_if_due(const Situation& situation);
    void refuse_suspension(const std::string& cause, bool goes_on = true);
    void complain(std::string cause, const std::string& notice);
    void introduce(const PeerSought& sought);

    Context& context_;
    JobId job_;
    SnapshotCopies copies_{context_, job_};
    std::optional<SnapshotRound> round_;
    std::optional<Suspension> suspension_;
    bool is_requested_ = false;    ///< By the program.
    bool serves_request_ = false;  ///< The round does.
    bool is_restoring_ = false;
    bool is_closed_ = false;
    std::optional<Time> next_periodic_;
    Duration retry_time_{};
    Time rest_until_{};
    /// The same node seals for as long as it can, so that no sweep of its own can overlap with another's seal.
    std::string scribe_;
    std::set<std::string> complaints_;  ///< Since the last snapshot that went well.
    bool has_told_of_wait_ = false;
    std::vector<std::string> notices_;

    // Keeper::save_job keeps the round.
    DUCTILE_KEEPS(job_, copies_, suspension_, is_requested_, serves_request_, is_restoring_, is_closed_, next_periodic_,
                  retry_time_, rest_until_, scribe_, complaints_, has_told_of_wait_, notices_)
};

}  // namespace ductile::core
