#pragma once

#include <optional>
#include <string>

#include "core/job/resize_plan.hpp"
#include "core/state/agreement.hpp"
#include "model/events.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::core {

/// One try at a resize, from the start of its newcomers to the new epoch; protocol/resize_messages.hpp has the
/// protocol.
struct ResizeAttempt {
    enum class Step { prepare, agree, cross };

    JobId job = 0;
    int round = 0;
    ResizePlan plan;
    Duration step_timeout{};
    NodeSet nodes;
    MemberSet newcomers;  ///< All that it starts, less trial ranks that have done their work.
    MemberSet trial;
    MemberSet leavers;

    Step step = Step::prepare;
    Time step_began{};
    MemberSet unready;
    Agreement agreement;
    MemberSet crossing;  ///< Those of the new epoch that do not run in it yet.
    bool has_released_plain = false;
    ResizePhases phases;

    /// The newcomers' nodes must have the job open.
    static ResizeAttempt begin(Context& context, JobId job, int round, ResizePlan plan, Duration step_timeout);

    bool is_agreed() const { return step == Step::agree && agreement.step == Agreement::Step::reached; }
    bool is_committed() const { return step == Step::cross; }
    bool is_crossing(MemberId member) const {
        return is_committed() && (crossing.contains(member) || leavers.contains(member));
    }

    void newcomer_ready(Context& context, MemberId member);
    /// True for one of a trial world that has done its work. The hold waits for these, so that they cost no pause.
    bool trial_exited(Context& context, MemberId member);
    /// For when anything that the preparation waits for has come.
    void hold_if_prepared(Context& context);
    /// The cause, once a deadline before the commit has passed.
    std::optional<std::string> overdue(Context& context) const;
    void commit(Context& context);
    /// Lets plain processes start after the commit. One that inherits a leaver's index must not run beside it, so they
    /// wait for the leavers.
    void release_plain(Context& context);
    /// Gives the event when the last member runs.
    std::optional<EpochStarted> members_run(Context& context, const MemberReports& reports);
    /// Only before the commit. The job is then as it was.
    void drop(Context& context, const std::string& cause) const;

    /// "a trial of MPI between a, b and c".
    std::string describe_trial(const Context& context) const;
    /// For the failure of that new process, or else for the lateness of all that are not ready.
    NodeNames nodes_to_blame(std::optional<MemberId> failed = std::nullopt) const;
};

}  // namespace ductile::core
