#include "core/job/resize_plan.hpp"

#include <map>
#include <utility>

namespace ductile::core {
namespace {

/// Enough to try the transports within a node as well as those between nodes.
constexpr int trial_ranks_per_node = 2;
/// A path that fails mostly does so for all nodes, or for all in some part of the network.
constexpr size_t most_old_nodes_in_trial = 8;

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

/// Spread evenly, from the first to the last.
NodeSet sample_of(const NodeSet& nodes) {
    const size_t size = nodes.size();
    if (size <= most_old_nodes_in_trial) return nodes;
    NodeSet sample;
    size_t place = 0;
    size_t taken = 0;
    for (const NodeId node : nodes) {
        if (place++ != taken * (size - 1) / (most_old_nodes_in_trial - 1)) continue;
        sample.insert(node);
        ++taken;
    }
    return sample;
}

/// The first `count` of the old and new members on each of `nodes`, and on each that gets a newcomer.
Seats trial_world(const Seats& old, const Seats& newcomers, NodeSet nodes, int count) {
    nodes |= node_set_of(newcomers);
    Seats present;
    for (const std::span<const Seat> neighbours : stretches_of(old)) {
        if (nodes.contains(neighbours.front().node_id))
            present.insert(present.end(), neighbours.begin(), neighbours.end());
    }
    Seats chosen = seats_after(present, newcomers, {});
    std::map<NodeId, int> on_node;
    std::erase_if(chosen, [&](const Seat& seat) { return on_node[seat.node_id]++ >= count; });
    return chosen;
}

}  // namespace

void cast_processes(ResizePlan& plan, const JobState& job, Mode mode, MemberId& next, MemberId& next_trial) {
    // In a handover the next world itself is the trial.
    if (mode == Mode::in_place && tries_tuning(plan, job)) {
        const NodeSet nodes = plan.tuning ? job.nodes : sample_of(job.nodes);
        plan.trial = trial_world(job.seats, plan.newcomers, nodes, trial_ranks_per_node);
    } else if (mode == Mode::in_place && !plan.new_nodes.empty()) {
        plan.trial = trial_world(job.seats, plan.newcomers, sample_of(job.nodes), 1);
    } else if (mode == Mode::restart && !plan.new_nodes.empty()) {
        const Seats stayers = seats_after(job.seats, {}, plan.leavers);
        plan.trial = trial_world(stayers, plan.newcomers, sample_of(node_set_of(stayers)), 1);
        if (plan.trial.size() == 1) plan.trial.clear();
    }
    plan.trial = stand_ins_for(std::move(plan.trial), next_trial, -1);
    if (mode == Mode::in_place) return;

    plan.hands_over = true;
    plan.restarts = mode == Mode::restart;
    if (!plan.restarts && !plan.newcomers.empty() && !plan.leavers.empty())
        plan.couriers = seats_after(job.seats, plan.newcomers, {});
    plan.newcomers = stand_ins_for(seats_after(job.seats, plan.newcomers, plan.leavers), next);
    plan.couriers = stand_ins_for(std::move(plan.couriers), next);
    plan.leavers.clear();
    for (const Seat& seat : job.seats) plan.leavers.push_back(seat.member);
}

std::vector<std::string> nodes_beyond(const std::set<std::string>& known, const Seats& seats) {
    std::set<std::string> nodes;
    for (const std::span<const Seat> neighbours : stretches_of(seats)) {
        if (!known.contains(neighbours.front().node)) nodes.insert(neighbours.front().node);
    }
    return {nodes.begin(), nodes.end()};
}

}  // namespace ductile::core
