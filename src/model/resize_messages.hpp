#pragma once

// The agreement on a resize, between the coordinator and the agents of all old and new members.
//
//   Hold -> Held     counters stop where they are
//   Limit            all ranks may go on to the highest count that was seen, but not beyond
//   Arrived          one rank waits at the call after that, or all wait in ductile_sync
//   Commit           that call answers 1 everywhere
//
// Release may take the place of any later step. Nobody has passed the limit, so the job has noticed nothing.
// A round is one attempt; the numbers rise within a job. Plain processes start at a Release after the Commit.

#include <string>
#include <vector>

#include "base/duration.hpp"
#include "model/seat.hpp"
#include "model/tuning.hpp"

namespace ductile {

// Coordinator to agent.

/// The agent sets up the worlds first, so that this work is not part of the pause.
struct Hold {
    JobId job = 0;
    int round = 0;
    int epoch = 0;  ///< The one that would begin.
    Seats before;
    Seats between;  ///< The world of all of them, where some come and others go; else empty.
    Seats after;
    Tuning tuning;
    DUCTILE_RECORD("hold", job, round, epoch, before, between, after, tuning)
};

struct Limit {
    JobId job = 0;
    int round = 0;
    uint64_t calls = 0;
    DUCTILE_RECORD("limit", job, round, calls)
};

struct Commit {
    JobId job = 0;
    int round = 0;
    DUCTILE_RECORD("commit", job, round)
};

struct Release {
    JobId job = 0;
    int round = 0;
    DUCTILE_RECORD("release", job, round)
};

/// Asks where the job's members are, after a missed deadline. -> Inspection.
struct Inspect {
    JobId job = 0;
    DUCTILE_RECORD("inspect", job)
};

// Agent to coordinator.

struct Held {
    JobId job = 0;
    int round = 0;
    uint64_t calls = 0;  ///< The highest counter on this node.
    std::string error;   ///< Why the worlds could not be set up.
    DUCTILE_RECORD("held", job, round, calls, error)
};

/// At most once for each node and round, and only after Limit.
struct Arrived {
    JobId job = 0;
    int round = 0;
    DUCTILE_RECORD("arrived", job, round)
};

/// A member's ductile_next_epoch returns 1, in epoch 0 too. The times are what the crossing cost it.
struct MemberRunning {
    JobId job = 0;
    MemberId member = 0;
    int epoch = 0;
    Duration agree{};
    Duration drain{};
    Duration renew{};
    Duration fill{};
    DUCTILE_RECORD("member_running", job, member, epoch, agree, drain, renew, fill)
};

struct Whereabouts {
    MemberId member = 0;
    int progress = 0;   ///< Higher is further on; the lowest is the one that the others wait for.
    std::string place;  ///< "in MPI_Finalize", "computing", "stopped by a signal".
    DUCTILE_RECORD("whereabouts", member, progress, place)
};

struct Inspection {
    JobId job = 0;
    std::vector<Whereabouts> members;
    DUCTILE_RECORD("inspection", job, members)
};

/// Rank 0's counter, about four times a second while it changes and no resize is under way.
struct StepsCounted {
    JobId job = 0;
    int epoch = 0;
    uint64_t calls = 0;
    Duration elapsed{};  ///< Since the rank reported that the epoch runs.
    DUCTILE_RECORD("steps_counted", job, epoch, calls, elapsed)
};

}  // namespace ductile
