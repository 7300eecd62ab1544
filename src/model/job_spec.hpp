#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "model/placement.hpp"
#include "model/shape.hpp"
#include "model/size_set.hpp"
#include "model/snapshot_events.hpp"

namespace ductile {

/// One `:` section of `ductile run`.
struct GroupSpec {
    std::string name;
    std::vector<std::string> command;  ///< The program and its arguments.
    std::string directory;
    SizeSet sizes;
    SizeSet allowed = SizeSet::any();
    std::map<std::string, std::string> environment;  ///< Over the job's. Never log it.
    std::vector<std::string> nodes;  ///< While the pool has any of these, the group's ranks start only there.
    std::vector<std::string> restart_arguments;  ///< Under `--mode restart`, added from the second start on.
    DUCTILE_RECORD("group_spec", name, command, directory, sizes, allowed, environment, nodes, restart_arguments)
};

enum class Growth { always, if_faster };
constexpr auto enum_names(Growth /*tag*/) { return std::array{"always", "if-faster"}; }

enum class Mode { in_place, handover, restart };
constexpr auto enum_names(Mode /*tag*/) { return std::array{"in-place", "handover", "restart"}; }

/// How `--mode restart` asks a program to stop, and how it knows that the program has not simply finished.
struct StopRequest {
    int signal = 0;    ///< For all ranks; 0 for none.
    std::string file;  ///< An absolute path, which is created on rank 0's node; or empty.
    /// With which a rank exits that has stopped on request. Without it, the program shows that by removing the file.
    std::optional<int> status;
    DUCTILE_RECORD("stop_request", signal, file, status)
};

/// What else `--mode restart` knows of a program. docs/reference/recipes.md has the meaning; all may be empty.
struct Recipe {
    std::string name;
    std::string folder;        ///< Of its file.
    std::string before_start;  ///< These two are scripts for /bin/sh.
    std::string after_end;
    std::string progress;       ///< A regular expression.
    std::string progress_file;  ///< Empty for rank 0's output.
    /// A folder of the simulation's own. Its file `began` is as old as the first start.
    std::string state_dir;
    DUCTILE_RECORD("recipe", name, folder, before_start, after_end, progress, progress_file, state_dir)

    bool has_scripts() const { return !before_start.empty() || !after_end.empty(); }
};

/// The snapshot on disk from which a job starts. In restart mode there is only the program's own restart file.
struct Resumption {
    std::string folder;  ///< Or the manifest of an earlier snapshot in it.
    SnapshotMark mark;
    MemberId next_member = 0;
    std::string files;       ///< How to go on with the earlier job's output, as its agents have noted.
    int stopped_size = 0;    ///< In restart mode: at which the program has last stopped on request; 0 if it never has.
    int kept_snapshots = 0;  ///< As the earlier job had it; 0 if that is not known.
    std::string job;         ///< The name of the one that it is from.
    DUCTILE_RECORD("resumption", folder, mark, next_member, files, stopped_size, kept_snapshots, job)
};

struct JobSpec {
    std::string name;
    std::vector<GroupSpec> groups;
    std::vector<std::string> environment;  ///< NAME=VALUE, as `ductile run` had it. It may hold secrets: never log it.
    int priority = 0;
    int tile = 1;
    bool oversubscribe = false;
    bool strict = false;
    Mode mode = Mode::in_place;
    Placement placement;
    Growth growth = Growth::always;
    /// For each step of a resize: the newcomers' start, the agreement, the crossing.
    Duration resize_timeout = std::chrono::minutes(2);
    /// For slots to be had, at the start or from a batch queue.
    Duration queue_timeout = std::chrono::hours(24);
    Shape shape;
    Activation activation = Activation::mpi;
    /// What a plain process gets when its slots are taken away, and for how long it may then go on.
    int warning_signal = SIGTERM;
    Duration warning_time = std::chrono::seconds(10);
    /// It takes no offers and gives no slots back, until it is asked for other sizes.
    bool keep_size = false;
    /// In a row, without a snapshot of further progress in between.
    int max_recoveries = 3;
    /// For how long a rank may be stopped by a signal before it counts as dead.
    Duration stopped_timeout = std::chrono::hours(1);
    /// Without a step, after which the job recovers or ends.
    std::optional<Duration> hang_timeout;
    StopRequest stop;
    Recipe recipe;
    /// From the end of one snapshot to the beginning of the next.
    std::optional<Duration> snapshot_every;
    std::string snapshot_dir;      ///< An absolute path, or empty.
    std::string snapshot_scratch;  ///< The same, on each node's own disk.
    int kept_snapshots = 2;        ///< On disk.
    int file_permissions = 0600;   ///< Of those. An agent's own umask need not be the user's.
    std::optional<Resumption> resume;
    bool requeues =
        false;  ///< It goes back in the queue with its batch job, and so need not cling to that one's nodes.
    std::string simulation;  ///< As in Segment.
    std::string batch_job;
    std::string array_index;  ///< Of its task, in a job array.
    std::string given_name;   ///< Before that index was added.
    /// A program, input or argument that has changed since the job began does not stop a later start.
    bool allows_changes = false;
    int universe = 0;                   ///< MPI_UNIVERSE_SIZE; 0 for the slots at hand.
    std::optional<int> input_rank = 0;  ///< Who reads standard input; nothing for all ranks.
    DUCTILE_RECORD("job_spec", name, groups, environment, priority, tile, oversubscribe, strict, mode, placement,
                   growth, resize_timeout, queue_timeout, shape, activation, warning_signal, warning_time, keep_size,
                   max_recoveries, stopped_timeout, hang_timeout, stop, recipe, snapshot_every, snapshot_dir,
                   snapshot_scratch, kept_snapshots, file_permissions, resume, requeues, simulation, batch_job,
                   array_index, given_name, allows_changes, universe, input_rank)
};

}  // namespace ductile
