#pragma once

// What commands ask of a coordinator. A connection carries one request, which ends with Done. On the way there may be
// Notices, and the EpochStarted event of each resize that concerns the request.

#include <optional>
#include <string>
#include <vector>

#include "model/host.hpp"
#include "model/ids.hpp"
#include "model/job_spec.hpp"

namespace ductile {

/// -> JobSubmitted, and then the job's streams. If the connection closes, the job is ended.
struct Submit {
    JobSpec spec;
    DUCTILE_RECORD("submit", spec)
};

struct Resize {
    std::string job;
    std::string group;
    std::string sizes;  ///< As `parse_wishes` reads them.
    bool wait = true;
    std::optional<Duration> timeout;  ///< Up to the commit point. The job's own timeouts hold without it.
    /// Members that must leave. Without `sizes`, their groups shrink by as many.
    std::vector<MemberId> leavers;
    DUCTILE_RECORD("resize", job, group, sizes, wait, timeout, leavers)
};

struct Tune {
    std::string job;
    std::vector<std::string> settings;  ///< As `parse_tuning` reads them.
    bool automatic = false;
    Duration window = std::chrono::seconds(2);  ///< For how long a search measures each candidate.
    DUCTILE_RECORD("tune", job, settings, automatic, window)
};

/// `ductile run` may send it on its own connection, for Ctrl-C. The job's status is 128 + the signal.
struct Cancel {
    std::string job;
    int signal = 15;
    DUCTILE_RECORD("cancel", job, signal)
};

/// Done when the job has ended, or goes on. `ductile run` may send it on its own connection, with only a reason: the
/// job is then suspended into its `--snapshot-dir`, or else ended.
struct SuspendJob {
    std::string job;
    std::string folder;  ///< An absolute path.
    std::string reason;
    std::string occupant;     ///< The name of the job whose snapshot is in the folder now, if any.
    bool is_claimed = false;  ///< By a running job, which must then be this one.
    DUCTILE_RECORD("suspend_job", job, folder, reason, occupant, is_claimed)
};

/// Of a suspension that a command has asked for.
constexpr const char* users_reason = "the user asked";

/// -> PoolState.
struct GetStatus {
    bool phases_only = false;  ///< Of the pool's jobs. All of a large pool's state is many megabytes.
    DUCTILE_RECORD("get_status", phases_only)
};

/// Done when each has joined or failed.
struct AddNodes {
    std::vector<Host> hosts;
    DUCTILE_RECORD("add_nodes", hosts)
};

struct RemoveNode {
    std::string node;
    Duration within = std::chrono::minutes(2);
    bool force = false;  ///< When the time is up, end the jobs that are still there; without it the node stays.
    DUCTILE_RECORD("remove_node", node, within, force)
};

struct StopPool {
    bool force = false;  ///< Cancel its jobs; without it a pool with jobs refuses.
    DUCTILE_RECORD("stop_pool", force)
};

/// For a coordinator that has taken up a pool. Done when each node has returned or is lost, and those of the pool's
/// first hosts that are lost have been added again.
struct AwaitReturn {
    DUCTILE_RECORD("await_return")
};

/// A line for the user's standard error.
struct Notice {
    std::string text;
    DUCTILE_RECORD("notice", text)
};

/// To `ductile run`, ahead of Done: a node has not confirmed the end, so ranks may still run there.
struct EndUnconfirmed {
    JobId job = 0;
    DUCTILE_RECORD("end_unconfirmed", job)
};

/// To `ductile run`: the processes of rank 0's node exist.
struct ProgramStarted {
    JobId job = 0;
    DUCTILE_RECORD("program_started", job)
};

/// To `ductile run`, between the output from before a fault and that of the recovery.
struct StepsRepeated {
    JobId job = 0;
    DUCTILE_RECORD("steps_repeated", job)
};

/// To `ductile run`: work of this job is on disk, from where a later one could go on.
struct ProgressSaved {
    JobId job = 0;
    std::optional<uint64_t> step;  ///< Where the program tells its own.
    int stopped_size = 0;          ///< In restart mode, the size at which it has just stopped on request; else 0.
    std::string files;             ///< Then also how to go on with its output, as in Resumption.
    DUCTILE_RECORD("progress_saved", job, step, stopped_size, files)
};

struct Done {
    int status = 0;       ///< The command's exit status.
    std::string message;  ///< The cause, or on success what is worth saying; may be empty.
    DUCTILE_RECORD("done", status, message)
};

}  // namespace ductile
