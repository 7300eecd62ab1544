#include "core/resize_plan.hpp"

#include <algorithm>

#include "core/context.hpp"

namespace ductile::core {
namespace {

/// Enough to try the transports within a node as well as those between nodes.
constexpr int trial_ranks_per_node = 2;

Seats stand_ins_for(Seats seats, MemberId& next) {
    for (Seat& seat : seats) {
        seat.stands_for = seat.identity();
        seat.member = next++;
    }
    return seats;
}

/// Settings that work on the present nodes may fail on others: shared memory alone does, on a second node.
bool needs_trial(const ResizePlan& plan, const JobState& job) {
    if (plan.tuning) return !plan.tuning->empty();
    return !job.tuning.empty() && !plan.newcomers.empty();
}

}  // namespace

void cast_processes(ResizePlan& plan, const JobState& job, Mode mode, MemberId& next) {
    const Seats after = seats_after(job.seats, plan.newcomers, plan.leavers);
    if (!plan.newcomers.empty() && !plan.leavers.empty()) plan.between = seats_after(job.seats, plan.newcomers, {});

    if (mode != Mode::in_place) {
        plan.hands_over = true;
        plan.restarts = mode == Mode::restart;
        if (plan.restarts) plan.between.clear();
        plan.newcomers = stand_ins_for(after, next);
        plan.between = stand_ins_for(std::move(plan.between), next);
        plan.leavers.clear();
        for (const Seat& seat : job.seats) plan.leavers.push_back(seat.member);
    } else if (needs_trial(plan, job)) {
        std::map<std::string, int> on_node;
        for (const Seat& seat : plan.between.empty() ? after : plan.between) {
            if (on_node[seat.node]++ < trial_ranks_per_node) plan.trial.push_back(seat);
        }
        plan.trial = stand_ins_for(std::move(plan.trial), next);
    }
}

}  // namespace ductile::core
