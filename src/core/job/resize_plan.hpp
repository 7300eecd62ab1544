#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/job_spec.hpp"
#include "model/pool_state.hpp"

namespace ductile::core {

enum class Purpose { request, drain, reclaim, offer, retreat, tune };

struct ResizePlan {
    Purpose purpose = Purpose::request;
    std::string reason;
    Seats newcomers;
    std::vector<MemberId> leavers;
    Time wanted_since{};
    std::optional<Time> deadline;     ///< For the commit. Without it, each step has the job's resize timeout.
    std::optional<Tuning> tuning;     ///< Of the next epoch, where it changes.
    bool breaks_shape = false;        ///< The job cannot have those sizes on these nodes, so it is not carried out.
    bool waits_for_snapshot = false;  ///< The ranks are saving one, and cannot be held until they have.
    uint64_t input_prologue = 0;
    std::vector<std::string> new_nodes;  ///< Where MPI has yet to show that it reaches the job's other nodes.

    // What `cast_processes` adds.
    Seats couriers;
    Seats trial;  ///< A throw-away world that tries the tuning, and the paths to new nodes.
    bool hands_over = false;
    bool restarts = false;  ///< A handover in which the program carries its own data, in files.
};

/// Works out which processes a change of members takes, and numbers the further ones from `next`, or for a
/// trial down from `next_trial`.
///
/// In a handover every process is replaced: all old ones leave, and the newcomers are the whole next world, each
/// standing for a member. Where some members come and others go, couriers carry the data across in a world of them all.
void cast_processes(ResizePlan& plan, const JobState& job, Mode mode, MemberId& next, MemberId& next_trial);

/// The nodes of `seats` that are not among `known`.
std::vector<std::string> nodes_beyond(const std::set<std::string>& known, const Seats& seats);

}  // namespace ductile::core
