#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/scheduling/drains.hpp"
#include "core/scheduling/offers.hpp"
#include "core/scheduling/reclaim_candidates.hpp"

namespace ductile::core {

/// Moves the pool toward what its jobs want. It keeps no plan: each review compares the present with the latest wishes
/// and starts what can be started, which is why requests that overlap need no locks.
class Planner {
public:
    /// Jobs that are to start together.
    struct JointStart {
        std::set<std::string> names;
        std::set<std::string> missing;  ///< Not submitted yet.
        Time deadline;
    };
    struct State {
        JobId first_in_line = 0;
        Time first_since{};
        std::vector<JointStart> joint_starts;
    };

    Planner(Context& context, Jobs& jobs, const Nodes& nodes, Drains& drains, Offers& offers, State& state)
        : context_(context), jobs_(jobs), nodes_(nodes), drains_(drains), offers_(offers), state_(state) {}

    /// Starts none of these jobs until all have been submitted, or a few seconds have passed. Throws Error if the pool
    /// cannot get the slots that they need together.
    void expect(const std::vector<std::string>& names, int slots);
    void note_submission(const std::string& name);
    void review();

private:
    /// The job to which free slots are promised, and how soon it starts.
    struct Promised {
        const Job* job;
        Duration start;
    };
    /// A job that has to start or change: the least it can do with.
    struct Need {
        Job* job;
        Purpose purpose;
        std::vector<int> sizes;
        int places;  ///< For processes, beyond those that it has on nodes that stay; may be negative.
        Time since;
        std::optional<Promised> behind;  ///< Where the free slots would do for it.

        int slots() const { return places * job->geometry.threads; }
    };

    bool is_held_back(const Job& job) const;
    std::optional<Need> need_of(Job& job) const;
    std::optional<Need> retreat_of(Job& job) const;
    std::vector<Applicant> apply_for(const std::vector<Need>& needs, const ReclaimCandidates& candidates);
    void meet(const Need& need, int spare);
    bool is_hopeless(const Need& need) const;
    std::string explain_lack(const Need& need) const;
    std::string explain_wait(const Need& need) const;
    std::optional<std::string> too_confined(const Need& need) const;
    void keep_waiting(const Need& need);
    void give_up(const Need& need, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    const Nodes& nodes_;
    Drains& drains_;
    Offers& offers_;
    State& state_;
};

/// Starts a recovering job that waits, at its former sizes or the largest that fit. This goes ahead of the planner,
/// which would give its slots to others. Where nothing fits, it waits as a new job does.
void relaunch_if_it_fits(Context& context, Job& job);

}  // namespace ductile::core
