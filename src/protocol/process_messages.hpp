#pragma once

// How the coordinator has agents run a job's processes. An agent ignores what concerns a job or member that it does
// not have, and so does the coordinator.

#include <string>
#include <vector>

#include "link/messages.hpp"
#include "model/job_spec.hpp"
#include "model/seat.hpp"
#include "model/tuning.hpp"

namespace ductile {

// Coordinator to agent.

/// Of a spawned job.
struct Birth {
    bool uses_pmix = false;
    std::map<std::string, std::string> values;  ///< For its ranks to get through PMI-1.
    DUCTILE_RECORD("birth", uses_pmix, values)
};

/// Comes before anything else about the job.
struct OpenJob {
    JobId job = 0;
    JobSpec spec;
    Duration clock{};  ///< What ductile_time() reads now.
    int universe = 0;  ///< MPI_UNIVERSE_SIZE, unless a world is larger.
    int epoch = 0;     ///< The one that founders begin.
    std::optional<Birth> birth;
    DUCTILE_RECORD("open_job", job, spec, clock, universe, epoch, birth)
};

using link::Role;

/// What a start in restart mode goes on from.
enum class Restart {
    none,  ///< The program has not run yet.
    saved,
    doubtful,  ///< It has never stopped on request, so a restart file that it finds may be another run's.
};
constexpr auto enum_names(Restart /*tag*/) { return std::array{"none", "saved", "doubtful"}; }

/// The agent starts those of `seats` that are on its node.
/// Each gets one MemberExited in the end, also if it could not be started, unless it only holds a slot until CloseJob.
struct StartMembers {
    JobId job = 0;
    Seats seats;
    Role role = Role::founder;
    Tuning tuning;
    uint64_t input_prologue = 0;
    std::vector<std::string> new_nodes;  ///< The world first tries the paths between these and all its nodes.
    /// Newcomers are no world of their own. These are their ranks in the next, and its size.
    IdSet ranks;
    int size = 0;
    Restart restart = Restart::none;
    DUCTILE_RECORD("start_members", job, seats, role, tuning, input_prologue, new_nodes, ranks, size, restart)
};

/// Kills a newcomer that is not needed, or a leaver that lingers.
struct KillMember {
    JobId job = 0;
    MemberId member = 0;
    DUCTILE_RECORD("kill_member", job, member)
};

/// Also from `ductile run` to the coordinator. Only ranks of the present epoch get the signal.
struct SignalJob {
    JobId job = 0;
    int signal = 0;
    DUCTILE_RECORD("signal_job", job, signal)
};

/// Ends what is left of the job on this node, with `signal` and soon after with SIGKILL, and removes its files.
/// -> JobClosed, after the last output and the last MemberExited.
struct CloseJob {
    JobId job = 0;
    int signal = 0;
    bool relaunches = false;  ///< The job may be opened again, here or elsewhere.
    /// A rank has failed, and another may be printing why. The signal waits until they have fallen silent.
    bool awaits_last_words = false;
    DUCTILE_RECORD("close_job", job, signal, relaunches, awaits_last_words)
};

// Agent to coordinator.

struct JobClosed {
    JobId job = 0;
    DUCTILE_RECORD("job_closed", job)
};

/// The agent has met an error of its own in the job's affairs. It has killed the job's processes and forgotten
/// the job, so no MemberExited follows.
struct JobDropped {
    JobId job = 0;
    std::string cause;
    DUCTILE_RECORD("job_dropped", job, cause)
};

struct MemberStarted {
    MemberId member = 0;
    int pid = 0;
    Binding binding;
    DUCTILE_RECORD("member_started", member, pid, binding)
};

struct MemberRebound {
    MemberId member = 0;
    Binding binding;
    DUCTILE_RECORD("member_rebound", member, binding)
};

enum class Milestone {
    entered_mpi,  ///< A member of epoch 0 began MPI_Init. The only one that a plain MPI program reports.
    ready,        ///< A newcomer sleeps in its first ductile_next_epoch.
    left,
    finished,
    finalizing,
    finalized,
};
constexpr auto enum_names(Milestone /*tag*/) {
    return std::array{"entered_mpi", "ready", "left", "finished", "finalizing", "finalized"};
}

struct MemberReached {
    MemberId member = 0;
    Milestone milestone = Milestone::entered_mpi;
    DUCTILE_RECORD("member_reached", member, milestone)
};

/// MPI_Abort, or an error in libductile. `cause` continues the sentence "rank 2 on node1 ...".
struct MemberFailed {
    JobId job = 0;
    MemberId member = 0;
    int status = 1;
    std::string cause;
    bool is_fault = false;  ///< It befell the program, which has not judged so itself.
    DUCTILE_RECORD("member_failed", job, member, status, cause, is_fault)
};

struct MemberWarned {
    JobId job = 0;
    std::string topic;
    std::string text;
    DUCTILE_RECORD("member_warned", job, topic, text)
};

/// Rank 0 has begun MPI_Init without libductile, so the job will never have an epoch.
struct PlainProgramSeen {
    JobId job = 0;
    DUCTILE_RECORD("plain_program_seen", job)
};

enum class MpiState { unused, initialized, finalized };
constexpr auto enum_names(MpiState /*tag*/) { return std::array{"unused", "initialized", "finalized"}; }

/// Comes after all that the process said and printed.
struct MemberExited {
    MemberId member = 0;
    int status = 0;  ///< As a shell has it: 128 + the signal; 127 or 126 when the program could not be started.
    int signal = 0;
    MpiState mpi = MpiState::unused;
    std::string start_error;      ///< Why it could not be started.
    bool was_closed = false;      ///< It was still alive when CloseJob came.
    bool took_stop_file = false;  ///< The file that asked it to stop has been removed.
    int epoch = 0;
    uint64_t calls = 0;  ///< Of ductile_should_resize, in that epoch.
    DUCTILE_RECORD("member_exited", member, status, signal, mpi, start_error, was_closed, took_stop_file, epoch, calls)
};

/// What a crossing has cost a member.
struct CrossingTimes {
    Duration agree{};
    Duration drain{};
    Duration renew{};
    Duration fill{};
    DUCTILE_RECORD("crossing_times", agree, drain, renew, fill)

    Duration pause() const { return agree + drain + renew + fill; }
    void keep_slower(const CrossingTimes& other) { *this = other.pause() > pause() ? other : *this; }
};

/// What a node's members have done, in this order. Its agent gathers these while others there are about to do the same,
/// and sends them ahead of whatever else may depend on them.
struct MemberReports {
    JobId job = 0;
    int epoch = 0;  ///< Of those that run.
    std::vector<MemberStarted> started;
    MemberSet running;  ///< Their ductile_next_epoch returns 1, in epoch 0 too.
    std::vector<MemberReached> reached;
    std::vector<MemberExited> exited;
    std::vector<MemberRebound> rebound;
    CrossingTimes slowest_stayer;
    CrossingTimes slowest_newcomer;
    DUCTILE_RECORD("member_reports", job, epoch, started, running, reached, exited, rebound, slowest_stayer,
                   slowest_newcomer)
};

}  // namespace ductile
