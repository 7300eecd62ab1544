#pragma once

// The agreement on a resize, between the coordinator and the agents of all old and new members.
//
//   Hold -> Held     counters stop where they are
//   Limit            all ranks may go on to the highest count that was seen, but not beyond
//   Arrived          all ranks of a node wait at the call after that, or all of the job wait in ductile_sync
//   Vet -> Vetted    the ranks look together for what would fail later
//   Commit           that call answers 1 everywhere
//
// Release may take the place of any later step. Nobody has passed the limit, so the job has noticed nothing.
// To suspend a job in restart mode, a Hold in which all leave is followed at once by the Commit.
// A round is one attempt; the numbers rise within a job. Plain processes start at a Release after the Commit.

#include <map>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "base/memory.hpp"
#include "base/packet.hpp"
#include "link/round.hpp"
#include "model/seat.hpp"
#include "model/tuning.hpp"

namespace ductile {

// Coordinator to agent.

/// Agents keep a job's world, from its founders through each Commit. A node that has no part in it gets it with this,
/// before newcomers start there.
struct PresentWorld {
    JobId job = 0;
    int epoch = 0;
    Seats seats;
    DUCTILE_RECORD("present_world", job, epoch, seats)

    /// Without a copy of the seats, which would cost more than all the rest.
    static Packet of(JobId its_job, int its_epoch, const Seats& its_seats) {
        std::string body;
        binary::write(body, std::pair(its_job, its_epoch));
        binary::write(body, its_seats);
        return {std::string(record_name), std::move(body)};
    }
};

/// The agent sets up the worlds first, so that this work is not part of the pause. Where processes are replaced, all
/// members leave and the newcomers are the whole next world.
struct Hold {
    JobId job = 0;
    int round = 0;
    int epoch = 0;  ///< The one that would begin.
    Seats newcomers;
    MemberSet leavers;
    Seats couriers;  ///< The world between, of a handover in which some come and others go.
    Tuning tuning;
    uint64_t digest = 0;  ///< Of the present world. An agent that has another refuses.
    DUCTILE_RECORD("hold", job, round, epoch, newcomers, leavers, couriers, tuning, digest)
};

/// Only of nodes whose old ranks cannot look for themselves, and without `members`, which each agent knows.
using Rooms = std::map<NodeId, Room>;

struct Limit {
    JobId job = 0;
    link::Round round;
    uint64_t calls = 0;
    DUCTILE_RECORD("limit", job, round, calls)
};

struct Vet {
    JobId job = 0;
    link::Round round;
    Rooms rooms;
    DUCTILE_RECORD("vet", job, round, rooms)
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

/// Asks where the job's members are, and whether they advance. -> Inspection.
struct Inspect {
    JobId job = 0;
    DUCTILE_RECORD("inspect", job)
};

// Agent to coordinator.

struct Held {
    JobId job = 0;
    link::Round round;
    uint64_t calls = 0;  ///< The highest counter on this node.
    std::string error;   ///< Why the worlds could not be set up.
    Rooms rooms;
    DUCTILE_RECORD("held", job, round, calls, error, rooms)
};

/// Only after Limit, and only from nodes with ranks of the present epoch.
struct Arrived {
    JobId job = 0;
    link::Round round;
    link::Arrival extent = link::Arrival::first;
    DUCTILE_RECORD("arrived", job, round, extent)
};

struct Vetted {
    JobId job = 0;
    link::Round round;
    std::string obstacle;  ///< The first that a rank of the node has found; empty for none.
    DUCTILE_RECORD("vetted", job, round, obstacle)
};

struct Whereabouts {
    MemberId member = 0;
    int progress = 0;       ///< Higher is further on; the lowest is the one that the others wait for.
    std::string place;      ///< "in MPI_Finalize", "computing", "stopped by a signal".
    uint64_t activity = 0;  ///< Differs from one inspection to the next while the member does honest work.
    DUCTILE_RECORD("whereabouts", member, progress, place, activity)

    bool operator==(const Whereabouts&) const = default;
};

struct Inspection {
    JobId job = 0;
    std::vector<Whereabouts> members;
    DUCTILE_RECORD("inspection", job, members)
};

/// Rank 0's counter, about four times a second while it changes and no resize is under way. In restart mode it is the
/// step that the program prints, and comes for the last time just before rank 0's exit.
struct StepsCounted {
    JobId job = 0;
    int epoch = 0;
    uint64_t calls = 0;
    Duration elapsed{};  ///< Since the rank reported that the epoch runs.
    DUCTILE_RECORD("steps_counted", job, epoch, calls, elapsed)
};

}  // namespace ductile
