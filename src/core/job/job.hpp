#pragma once

// A job as a plain record. The other files of this folder change it, each for one side of its life.
//
//   From        To          When
//   Waiting     Starting    it gets slots; a reservation is then Holding
//   Starting    Running     all founders are in their first epoch
//   Running     Resizing    other sizes, nodes or settings are to be had
//   Resizing    Running     the new epoch has begun, or the resize is dropped
//   the three   Recovering  a fault, or an error that may stem from one, in a job that can recover
//   Recovering  Waiting     all its nodes have confirmed, and it was a fault
//   any         Closing     it has finished, failed, been cancelled or been suspended

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/duration.hpp"
#include "core/job/resize_attempt.hpp"
#include "core/job/size_request.hpp"
#include "core/job/speed.hpp"
#include "core/job/watchdog.hpp"
#include "core/snapshots/snapshots.hpp"
#include "model/file_facts.hpp"
#include "model/ids.hpp"
#include "model/job_spec.hpp"
#include "model/snapshot_state.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/program_messages.hpp"
#include "protocol/stack_messages.hpp"

namespace ductile::core {

/// A job of its own `ductile run`.
struct Submitted {};

/// Where a job stands that a program has asked for. It is never resized, and of its client it uses only the output.
struct Lineage {
    JobId parent = 0;
    JobId root = 0;            ///< The job of the `ductile run` that they all share.
    int snapshots_before = 0;  ///< The number of the last that the root had begun when it spawned this line.
};

/// For each group, the most ranks on those of its nodes that have a limit.
using NodeLimits = std::vector<std::map<std::string, int>>;

/// The world of an MPI_Comm_spawn.
struct SpawnOrigin {
    Lineage lineage;
    Birth birth;
    NodeLimits limits;
    std::vector<std::string> submit_arguments;
    /// From the answer to its parents until its end. Before that, its failure is the spawn's.
    bool is_answered = false;
};

/// Slots that a member of the parent holds for a later spawn.
struct Reservation {
    Lineage lineage;
    MemberId member = 0;
    int number = 0;
    enum class Step { asked, granted, given_up } step = Step::asked;
};

using Origin = std::variant<Submitted, SpawnOrigin, Reservation>;

struct Failure {
    int status = 1;
    std::string cause;
};

/// A job's sizes and nodes.
struct Extent {
    std::vector<int> sizes;
    std::set<std::string> nodes;

    bool operator==(const Extent&) const = default;
};

/// From a failure in a job that can recover until it computes again.
struct Outage {
    Failure failure;  ///< With which the job ends, if it does.
    /// Otherwise the program has reported an error. That stands, unless the closing brings a fault to light.
    bool is_fault = false;
    bool is_own_doing = false;  ///< It has crashed, stalled or failed, and was not killed or lost.
    bool was_starting = false;  ///< It had not got to work with its extent.
    Time since{};
    Extent extent;  ///< That it had, or was going to.
    Restorable from;
};

/// Under `--mode restart`, what is known of all starts.
struct Restarts {
    Restart next = Restart::none;
    std::optional<uint64_t> saved_step;  ///< The highest at which it has started or stopped.
    std::optional<Duration> warm_up;     ///< From a start to its first step.
};

/// What a job remembers through all its launches, to judge whether one more is worth trying, and where.
struct RecoveryHistory {
    Extent proven;  ///< The last with which the job is known to have worked, or else its first.
    int proven_epoch = -1;
    int barren_recoveries = 0;      ///< Since a snapshot last saved any progress.
    int crashes = 0;                ///< Of the program by its own doing.
    std::map<int, uint64_t> steps;  ///< By epoch, as far as they are known and not lost.
    Restarts restarts;
};

/// For slots.
struct Waiting {
    std::optional<Outage> outage;
    bool has_been_told = false;  ///< Its user knows why.
};

/// Its founders are on their way to their first epoch. A program without libductile stays here.
struct Starting {
    std::optional<Outage> outage;
    MemberSet before_first_epoch;
    std::optional<Watchdog> watchdog;
};

/// A reservation has its slots.
struct Holding {};

struct Running {};

struct Resizing {
    ResizeAttempt attempt;
    std::optional<Watchdog> watchdog;
};

/// Its processes are being ended, to be started again.
struct Recovering {
    Outage outage;
    Time deadline{};
    bool awaits_offspring = false;  ///< What its lost steps have spawned may still run.
};

/// Its processes are being ended for good.
struct Closing {
    int status = 0;
    std::string cause;
    Time deadline{};
    std::vector<LinkId> cancellers;
};

using Phase = std::variant<Waiting, Starting, Holding, Running, Resizing, Recovering, Closing>;

/// A rank has finished its work, so there will be no further resize. Others may still be on their way into the epoch.
struct WindDown {
    MemberSet finalizing;
    MemberSet finalized;
    std::optional<Failure> failure;  ///< The first that gave no reason to end the other ranks.
    std::optional<Watchdog> watchdog;
};

/// Under `--mode restart`, the program is being asked to stop so that the job can be suspended.
struct LastStop {
    int round = 0;
    NodeNames unready;  ///< The request goes out when all nodes have said that it can do no harm.
    Watchdog watchdog;
};

/// Under `--mode restart`, what is known of the present start of the program.
struct ProgramRun {
    std::optional<uint64_t> step;  ///< The last that it has printed.
    bool has_heeded_stop = false;  ///< A rank has shown that it stopped on request.
    std::optional<LastStop> last_stop;
};

/// A look at where the ranks are.
struct StackSurvey {
    std::optional<LinkId> asker;  ///< Nobody has asked if it is for a job that makes no step.
    Time began{};
    NodeNames silent;
    std::vector<Stack> stacks;
    bool is_busy = false;
};

/// All that belongs to one run of a job's processes from `main`, through any number of resizes.
struct Launch {
    int first_epoch = 0;
    int snapshots_before = 0;  ///< The number of the last that was begun in an earlier launch.
    int universe = 0;
    Time epoch_began{};
    NodeNames open_nodes;
    MemberSet members;   ///< The job cannot go on without these.
    MemberSet departed;  ///< These have left, and still run.
    std::optional<Watchdog> departed_watchdog;
    std::set<int> listeners;  ///< Groups.
    int members_in_mpi = 0;
    std::string exited_without_mpi;  ///< The name of the first that did.
    std::optional<WindDown> wind_down;
    ProgramRun run;
    bool has_told_of_progress = false;
    std::map<std::string, NodeSet> fences;  ///< By tag: the nodes that have given their part.
};

/// After a resize that failed, a job is left alone for a while, and the nodes that were to blame are used last.
struct Backoff {
    Duration rest{};
    Time rest_until{};
    NodeNames avoided;
    Duration avoidance{};
    Time avoid_until{};
};

/// Of sizes that the pool had no room for.
struct Refusal {
    std::vector<SizeSet> sizes;
    std::string message;
    int free_slots = 0;
    Time until{};
};

struct Measurements {
    Speedometer speedometer;
    StallDetector stall_detector;
    std::map<int, GrowthTrial> trials;  ///< By group.
    int last_survey = 0;
    std::map<int, StackSurvey> surveys;
};

/// What a job has to do with others. core/spawn keeps it up to date.
struct Relations {
    /// While there is one, such as "it has an MPI connection to X", no resize or snapshot is committed.
    std::optional<std::string> tie;
    bool has_offspring = false;     ///< Its client is kept until they have ended too.
    bool has_foreign_peer = false;  ///< A job that it has not spawned cannot go back to a snapshot with it.
    bool awaits_peers = false;      ///< Jobs that are to be suspended may still need an exchange with it.
    bool awaits_blame = false;      ///< A failure in its exchange may yet prove to be the other job's.
};

/// An end that waits for Relations::awaits_peers.
struct Farewell {
    int signal = 0;
    std::optional<std::string> cause;  ///< Without one it is a cancellation.
    Time since{};
};

/// What the coordinator knows of a job beyond the event log.
struct Job {
    JobId id = 0;
    JobSpec spec;
    Geometry geometry;
    LinkId client = 0;
    Origin origin;
    Time submitted{};  ///< Or put back in line, by a recovery.
    Time started{};
    std::optional<Time> wall_deadline;

    Phase phase;
    Launch launch;

    MemberId next_member = 0;
    MemberId next_trial_member = -1;  ///< These count down, so that the ids which programs see have no gaps.
    int rounds = 0;
    std::optional<SizeRequest> size_request;
    std::optional<Refusal> refusal;
    std::optional<std::string> tuning_refusal;  ///< Why the last change of tuning failed.
    Backoff backoff;
    Measurements measurements;
    Snapshots::State snapshots;
    std::optional<std::string> must_end;  ///< Why, if it is to end also where it cannot be suspended.
    std::optional<int> cancel_signal;
    RecoveryHistory history;
    Relations relations;
    std::optional<Farewell> farewell;
    std::optional<uint64_t> input_prologue;
    FileTable files;
    std::set<std::string> warned_topics;
    bool is_plain_program = false;  ///< It has begun MPI_Init without libductile, and so will never have an epoch.
};

using Jobs = std::map<JobId, Job>;

template <class Wanted>
bool is_in(const Job& job) {
    return std::holds_alternative<Wanted>(job.phase);
}

/// Null for a job of its own `ductile run`.
const Lineage* lineage_of(const Job& job);
/// Null unless it is resizing.
const ResizeAttempt* attempt_of(const Job& job);
/// Its processes are gone, and it waits for slots again. While it rests, it holds out for its former sizes.
bool is_relaunching(const Job& job);
/// Its processes are being ended, so nothing that they ask for is worth doing.
inline bool is_dying(const Job& job) { return is_in<Recovering>(job) || is_in<Closing>(job); }
/// It computes in an epoch, and a snapshot could begin.
bool is_undisturbed(const Job& job);
/// So could a resize.
inline bool is_steady(const Job& job) { return is_undisturbed(job) && !job.snapshots.suspension; }
inline bool is_resting(Context& context, const Job& job) { return !context.due(job.backoff.rest_until); }
inline bool listens(const Job& job, int group) { return job.launch.listeners.contains(group); }
/// Why it is ending, unless it has simply finished.
std::optional<Failure> failure_of(const Job& job);
inline Snapshots snapshots_of(Context& context, Job& job) { return {context, job.id, job.snapshots}; }

/// A line for its user.
void notify(Context& context, const Job& job, const std::string& text);
/// Sends an event to the group's rank 0, or to that of every group that listens.
void tell(Context& context, const Job& job, int group, News news);
void tell_listeners(Context& context, const Job& job, const News& news);
void tell_of_refusal(Context& context, const Job& job, const std::string& message, bool tells_user = true);

}  // namespace ductile::core
