#pragma once

#include <memory>
#include <string>

#include "cli/options/command_line.hpp"
#include "cli/options/job_file.hpp"
#include "cli/run/foreground_job.hpp"
#include "daemon/daemon.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

struct RunOptions {
    JobSpec spec;      ///< An empty environment stands for this process's. It has no name unless one was given.
    std::string pool;  ///< Empty for a private one.
    daemon::CoordinatorOptions private_pool;
    ForegroundOptions foreground;
    jobfile::Description description;  ///< What the flags and the job file say together.
    bool detaches = false;
    bool has_own_folder = false;  ///< Ductile has chosen its `--snapshot-dir`.
    DryRun dry_run = DryRun::no;
};

/// Puts the options of `run` on a line, and gathers the job as they are given. All throw InputError.
class RunParser {
public:
    explicit RunParser(CommandLine& line);
    RunParser(const RunParser&) = delete;
    RunParser& operator=(const RunParser&) = delete;

    /// After the options of each `:` section.
    void end_section(Arguments command);
    /// The job so far. A section's sizes are empty where none were given.
    RunOptions& options() { return options_; }
    /// Completes and checks it.
    RunOptions finish();

private:
    CommandLine& line_;
    RunOptions options_;
    GroupSpec group_{.directory = "."};
    std::unique_ptr<JobFile> file_;
};

/// Throws InputError or HelpRequested.
RunOptions parse_run_options(const Arguments& arguments);
/// The same for another command, whose own options `line` has. Afterwards `line` can only tell what was given.
/// `pool` is what has been said of that elsewhere.
RunOptions parse_run_options(const Arguments& arguments, CommandLine& line,
                             const daemon::CoordinatorOptions& pool = {});
/// Names the groups that have no name after their programs, and checks all names. Throws InputError.
void settle_names(JobSpec& spec);

/// Under `srun ductile run`, each task would start the whole job on the same nodes. The first says so, and the others
/// get false. A task that keeps to its own host, or goes to a pool, may be meant to run a job of its own.
bool is_started_once(const RunOptions& options);

/// Under a test driver such as `ctest -j`, nobody asks for a job of `mpiexec` by its name.
enum class Caller { run, mpiexec };
/// Runs the job to its end, and gives its status.
int run_job(RunOptions options, Caller caller = Caller::mpiexec);

}  // namespace ductile::cli
