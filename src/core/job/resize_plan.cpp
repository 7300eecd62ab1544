#include "core/job/resize_plan.hpp"

#include <utility>

namespace ductile::core {
namespace {

/// Enough to try the transports within a node as well as those between nodes.
constexpr int trial_ranks_per_node = 2;

Seats stand_ins_for(Seats seats, MemberId& next, int step = 1) {
    for (Seat& seat : seats) {
        seat.stands_for = seat.identity();
        seat.member = std::exchange(next, next + step);
    }
    return seats;
}

/// Settings that work on the present nodes may fail on others: shared memory alone does, on a second node.
bool tries_tuning(const ResizePlan& plan, const JobState& job) {
    if (plan.tuning) return !plan.tuning->empty();
    return !job.tuning.empty() && !plan.newcomers.empty();
}

Seats first_on_each_node(const Seats& seats, int count) {
    Seats chosen;
    std::map<std::string, int> on_node;
    for (const Seat& seat : seats) {
        if (on_node[seat.node]++ < count) chosen.push_back(seat);
    }
    return chosen;
}

}  // namespace

void cast_processes(ResizePlan& plan, const JobState& job, Mode mode, MemberId& next, MemberId& next_trial) {
    const Seats after = seats_after(job.seats, plan.newcomers, plan.leavers);
    if (!plan.newcomers.empty() && !plan.leavers.empty() && mode != Mode::restart) {
        plan.between = seats_after(job.seats, plan.newcomers, {});
    }
    // In a handover the next world itself is the trial.
    const Seats& everybody = plan.between.empty() ? after : plan.between;
    if (mode == Mode::in_place && tries_tuning(plan, job)) {
        plan.trial = first_on_each_node(everybody, trial_ranks_per_node);
    } else if (mode != Mode::handover && !plan.new_nodes.empty()) {
        plan.trial = first_on_each_node(everybody, 1);
        if (plan.trial.size() == 1) plan.trial.clear();
    }
    plan.trial = stand_ins_for(std::move(plan.trial), next_trial, -1);
    if (mode == Mode::in_place) return;

    plan.hands_over = true;
    plan.restarts = mode == Mode::restart;
    plan.newcomers = stand_ins_for(after, next);
    plan.between = stand_ins_for(std::move(plan.between), next);
    plan.leavers.clear();
    for (const Seat& seat : job.seats) plan.leavers.push_back(seat.member);
}

std::vector<std::string> nodes_beyond(const std::set<std::string>& known, const Seats& seats) {
    std::set<std::string> nodes;
    for (const Seat& seat : seats) {
        if (!known.contains(seat.node)) nodes.insert(seat.node);
    }
    return {nodes.begin(), nodes.end()};
}

}  // namespace ductile::core
