#pragma once

// What is known of a pool: the fold of its event log. The coordinator keeps it live, and `status` can rebuild it.
//
// Fields that are not in a record follow from those that are. They spare a review a look at every node or rank.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/packet.hpp"
#include "model/events.hpp"
#include "model/snapshot_state.hpp"

namespace ductile {

struct NodeState {
    int slots = 0;
    int used = 0;
    int order = 0;  ///< Ranks are placed in this order.
    bool draining = false;
    std::string ticket;
    int64_t memory = 0;
    int gpus = 0;
    Hardware hardware;
    DUCTILE_RECORD("node_state", slots, used, order, draining, ticket, memory, gpus, hardware)

    /// Those that can be had now.
    int free_slots() const { return draining || used > slots ? 0 : slots - used; }
};

struct ProcessState {
    std::string node;
    int pid = 0;  ///< 0 until the agent has reported it.
    bool holds_slot = true;
    std::vector<int> gpus;  ///< Those of its seat.
    Binding binding;
    DUCTILE_RECORD("process_state", node, pid, holds_slot, gpus, binding)
};

struct ResizeState {
    int round = 0;
    std::string reason;
    Seats after;
    Tuning tuning;
    bool committed = false;
    DUCTILE_RECORD("resize_state", round, reason, after, tuning, committed)

    NodeSet nodes;  ///< Of `after`.
};

enum class JobPhase { waiting, running, ended };
constexpr auto enum_names(JobPhase /*tag*/) { return std::array{"waiting", "running", "ended"}; }

struct JobState {
    std::string name;
    int priority = 0;
    std::vector<GroupSummary> groups;
    JobPhase phase = JobPhase::waiting;
    int epoch = 0;
    Seats seats;                                 ///< Of the present epoch, or the last.
    std::map<MemberId, ProcessState> processes;  ///< Newcomers, leavers and trial ranks too.
    std::optional<ResizeState> resize;
    std::vector<MemberId> dismissed;         ///< Members that have been chosen to leave, in rising order.
    std::map<int, double> steps_per_second;  ///< By size.
    Tuning tuning;
    int status = 0;
    std::string cause;
    JobId parent = 0;
    Shape shape;
    Activation activation = Activation::mpi;
    std::string interruption;  ///< The fault from which it is recovering; else empty.
    int recoveries = 0;
    SnapshotsState snapshots;
    Segment segment;
    std::string stall;  ///< The ranks that are behind, while it makes no step; else empty.
    DUCTILE_RECORD("job_state", name, parent, priority, groups, phase, epoch, seats, processes, resize, dismissed,
                   steps_per_second, tuning, status, cause, shape, activation, interruption, recoveries, snapshots,
                   segment, stall)

    NodeSet nodes;  ///< Of `seats`.

    int size() const { return static_cast<int>(seats.size()); }
    /// The slots that each member takes.
    int threads() const { return shape.threads > 0 ? shape.threads : 1; }
    const GroupSummary& group(int index) const { return groups.at(static_cast<size_t>(index)); }
    int group_size(int index) const { return count_in_group(seats, index); }
    std::vector<int> group_sizes() const { return sizes_of_groups(seats, groups.size()); }
    /// Those of the next epoch during a resize.
    const Seats& future_seats() const { return resize ? resize->after : seats; }
    const NodeSet& future_nodes() const { return resize ? resize->nodes : nodes; }
    bool is_dismissed(MemberId member) const;
};

/// A helper job in a batch queue. It has started if a node has its ticket.
struct HelperState {
    std::string id;
    int slots = 0;
    std::string reason;  ///< Why it waits, or last did.
    DUCTILE_RECORD("helper_state", id, slots, reason)
};

struct PoolState {
    std::string name;
    bool is_private = false;
    bool stopped = false;
    std::map<std::string, NodeState> nodes;
    std::map<JobId, JobState> jobs;
    std::map<std::string, HelperState> helpers;  ///< By ticket.
    DUCTILE_RECORD("pool_state", name, is_private, stopped, nodes, jobs, helpers)

    NodeSet staying;               ///< The nodes that are not on their way out.
    std::set<std::string> vacant;  ///< Those of them that have a free slot.
    int slots = 0;                 ///< Of those that stay.
    int free_slots = 0;

    /// Whether it is in the pool, and not on its way out.
    bool stays(const std::string& node) const { return nodes.contains(node) && !nodes.at(node).draining; }
    /// The job's processes on that node.
    std::vector<MemberId> members_on(const JobState& job, const std::string& node) const;
    /// Fills in what is not in the record, once that has been decoded.
    void recount();
    /// Takes one event of the log. Kinds that it does not know change nothing.
    void apply(const Packet& event);
};

}  // namespace ductile
