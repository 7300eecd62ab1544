#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/agreement.hpp"
#include "core/context.hpp"
#include "core/resize_plan.hpp"
#include "model/process_messages.hpp"
#include "model/resize_messages.hpp"

namespace ductile::core {

/// One try at a resize, from the start of its newcomers to the new epoch; model/resize_messages.hpp has the protocol.
class Attempt {
public:
    /// The newcomers' nodes must have the job open.
    Attempt(Context& context, JobId job, int round, ResizePlan plan, Duration step_timeout);

    const ResizePlan& plan() const { return plan_; }
    bool is_committed() const { return step_ == Step::cross; }
    uint64_t committed_call() const { return agreement_.call(); }
    bool brings(MemberId member) const { return newcomers_.contains(member); }
    bool is_trial(MemberId member) const { return trial_.contains(member); }
    bool involves(const std::string& node) const { return nodes_.contains(node); }
    /// Those that do not run in the new epoch yet.
    const std::set<MemberId>& crossing() const { return crossing_; }

    void newcomer_ready(MemberId member);
    void stop_waiting_for_snapshot();
    /// True for one of a trial world that has done its work. The hold waits for these, so that they cost no pause.
    bool trial_exited(MemberId member);
    /// For the answers of the agreement. Gives the cause if the attempt has to be dropped.
    std::optional<std::string> receive(const std::string& node, const Packet& packet);
    /// The same, for a deadline before the commit.
    std::optional<std::string> overdue() const;
    bool is_agreed() const { return step_ == Step::agree && agreement_.step() == Agreement::Step::reached; }
    void commit();
    /// Lets plain processes start after the commit. One that inherits a leaver's index must not run beside it, so they
    /// wait for the leavers.
    void release_plain();
    /// Gives the event when the last member runs.
    std::optional<EpochStarted> member_runs(const MemberRunning& running);

    /// "a trial of MPI between a, b and c".
    std::string describe_trial() const;
    /// For the failure of that new process, or else for the lateness of all that are not ready.
    NodeNames nodes_to_blame(std::optional<MemberId> failed = std::nullopt) const;
    void set_deadline(std::optional<Time> deadline);
    /// Only before the commit. The job is then as it was.
    void drop(const std::string& cause);

private:
    enum class Step { prepare, agree, cross };

    const JobState& job() const { return context_.state().jobs.at(job_); }
    void enter(Step step);
    void start(const Seats& seats, Role role);
    void hold_if_prepared();

    Context& context_;
    JobId job_;
    int round_;
    ResizePlan plan_;
    Duration step_timeout_;
    Seats after_;
    NodeNames nodes_;
    Seats processes_;  ///< All that it starts.
    std::set<MemberId> newcomers_;
    std::set<MemberId> trial_;

    Step step_ = Step::prepare;
    Time step_began_{};
    std::set<MemberId> unready_;
    Agreement agreement_;
    std::set<MemberId> crossing_;
    bool is_released_ = false;
    ResizePhases phases_;
};

}  // namespace ductile::core
