#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/mpi/shared_topology.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/job_options.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/options/pool_options.hpp"
#include "cli/options/run_options.hpp"
#include "cli/run/copied_output.hpp"
#include "cli/run/detachment.hpp"
#include "cli/run/dry_run.hpp"
#include "cli/run/job_folders.hpp"
#include "cli/run/requeue.hpp"
#include "cli/run/resuming.hpp"
#include "cli/run/staged_files.hpp"
#include "cli/segments.hpp"
#include "daemon/batch_site.hpp"
#include "eventlog/event_log.hpp"
#include "io/child.hpp"
#include "model/events.hpp"

namespace ductile::cli {
namespace {

/// For a private pool to end its ranks and agents.
constexpr Duration shutdown_timeout = std::chrono::seconds(20);

/// The job's name is ours, so a private pool of that name is what a killed `ductile run` left, and is stopping. Its job
/// may first suspend itself.
void wait_for_predecessor(const io::PoolFolder& pool) {
    if (is_shared_pool(pool)) {
        throw Error(fmt::format("a pool named {0} is running; choose another --name, or pass --pool {0}", pool.name()));
    }
    if (!poll_until([&pool] { return !pool.is_running(); }, shutdown_timeout)) {
        throw Error(
            fmt::format("the pool of an earlier job named {} has not stopped within {}; it may be writing a snapshot, "
                        "so try again, or choose another --name",
                        pool.name(), format_duration(shutdown_timeout)));
    }
}

/// Helper jobs are cancelled after the job has ended, so only the log can tell that this failed.
void tell_of_leftovers(const io::PoolFolder& pool) {
    std::optional<QueueFailed> last;
    try {
        EventLogReader log(pool.events_path());
        while (const auto event = log.next()) {
            if (!event->packet.is<PoolStopped>()) last = event->packet.as<QueueFailed>();
        }
    } catch (const Error& error) {
        return tell(fmt::format("cannot tell whether all helper jobs have ended: {}", error.what()));
    }
    if (last) tell(last->cause);
}

JobOutcome run_in_private_pool(RunOptions& options, JobName& name) {
    const io::PoolFolder pool = io::PoolFolder::named(name.name());
    options.private_pool.settings.name = name.name();
    options.private_pool.settings.is_private = true;
    fit_pool_to_job(options);
    options.private_pool.expects_mpich =
        agent::can_use_shared_topology(options.spec.groups.front(), agent::to_variables(options.spec.environment));
    const daemon::CoordinatorProcess process = daemon::start_coordinator(options.private_pool);
    JobOutcome outcome = run_in_foreground(pool, options.spec, name, options.foreground);
    if (outcome.is_confirmed && !process.wait_for_exit(shutdown_timeout)) {
        tell(fmt::format("the pool of {} has not stopped within {}; {} may say why", name.name(),
                         format_duration(shutdown_timeout), pool.messages_path()));
    } else if (outcome.is_confirmed && !options.private_pool.queue.scheduler.empty()) {
        tell_of_leftovers(pool);
    }
    return outcome;
}

JobName claim_name(RunOptions& options, Caller caller) {
    JobSpec& spec = options.spec;
    const std::string program = name_after(spec.groups.front().command.front());
    const std::string stem = with_task_index(program);
    JobName name =
        spec.name.empty() ? JobName::claim_like(stem, options.pool) : JobName::claim(spec.name, options.pool);
    const bool wants_name = !options.foreground.quiet && (caller == Caller::run || ::isatty(STDERR_FILENO) != 0);
    if (spec.name.empty() && name.name() != stem && wants_name) {
        tell(fmt::format("this job is named {}, since {} is in use", name.name(), stem));
    }
    if (spec.name.empty() && name.name() == stem) spec.given_name = program;
    spec.name = name.name();
    return name;
}

/// One `ductile run`, from the claim on its name to its exit status.
class Run {
public:
    Run(RunOptions& options, Caller caller, Detachment* detachment, Requeuer* requeuer)
        : options_(options),
          detachment_(detachment),
          requeuer_(requeuer),
          shared_(options_.pool.empty() ? std::nullopt : std::optional(find_running_pool(options_.pool))),
          name_(claim_name(options_, caller)),
          logs_(name_.name()) {}

    JobOutcome carry_out() {
        try {
            JobOutcome outcome = run();
            record_status(outcome.status);
            return outcome;
        } catch (const Error& error) {
            record_status(error_status(error));
            throw;
        }
    }

private:
    JobOutcome run() {
        fit_to_allocation(options_);
        options_.foreground.output.appends = spec_.resume.has_value();
        if (!shared_) wait_for_predecessor(pool());
        JobFolders folders(options_);
        // Only now that the name is ours: a second start of a running job must not empty that job's output.
        logs_.begin(spec_.resume && requeuer_ == nullptr);
        if (detachment_ != nullptr) detachment_->redirect(name_.name());
        if (requeuer_ != nullptr) copy_.emplace(logs_, spec_.snapshot_dir, options_.foreground.output);
        keeps_logs_ = detachment_ != nullptr || requeuer_ != nullptr;
        if (spec_.resume && !confirm_resumption(spec_)) return {};

        if (spec_.simulation.empty()) spec_.simulation = new_simulation(spec_.name);
        spec_.batch_job = batch::own_job_id();
        spec_.array_index = batch::array_index();
        folders.begin();
        if (requeuer_ != nullptr) requeuer_->begin();
        options_.foreground.repeats_steps = requeuer_ != nullptr && requeuer_->repeats_steps();
        options_.foreground.observe = [this, &folders, callers = options_.foreground.observe](const Packet& packet) {
            callers(packet);
            observe(packet, folders);
        };
        StagedFiles files(options_);
        JobOutcome outcome{.is_confirmed = true, .ranks_are_gone = true, .has_started = true};
        if (!folders.has_program_finished())
            outcome = shared_ ? run_in_foreground(*shared_, spec_, name_, options_.foreground)
                              : run_in_private_pool(options_, name_);
        if (spec_.resume || outcome.suspension || (outcome.status != 0 && !spec_.snapshot_dir.empty()))
            keep_segment(pool(), spec_.name, spec_.simulation);
        outcome.status = folders.conclude(outcome);
        outcome.status = files.finish(outcome);
        if (outcome.status == 0) folders.note_finish();
        return outcome;
    }

    void record_status(int status) const {
        if (keeps_logs_) logs_.record_status(status);
    }

    io::PoolFolder pool() const { return shared_.value_or(io::PoolFolder::named(name_.name())); }

    void observe(const Packet& packet, JobFolders& folders) const {
        folders.observe(packet);
        if (detachment_ != nullptr && packet.is<ProgramStarted>()) detachment_->release();
        if (const auto saved = packet.as<ProgressSaved>(); saved && requeuer_ != nullptr) requeuer_->note(*saved);
    }

    RunOptions& options_;
    JobSpec& spec_ = options_.spec;
    Detachment* detachment_;
    Requeuer* requeuer_;
    std::optional<io::PoolFolder> shared_;
    JobName name_;
    JobLogs logs_;
    bool keeps_logs_ = false;
    std::optional<CopiedOutput> copy_;
};

}  // namespace

bool is_started_once(const RunOptions& options) {
    const std::vector<Host>& hosts = options.private_pool.settings.hosts;
    const bool keeps_to_itself =
        !hosts.empty() && std::ranges::all_of(hosts, [](const Host& host) { return host.name == "localhost"; });
    if (!options.pool.empty() || keeps_to_itself) return true;
    const daemon::BatchSite site(options.private_pool);
    const auto task = site.enclosing ? site.enclosing->task() : std::nullopt;
    if (!task || task->index > 0) return !task;
    throw InputError(fmt::format(
        "{0} has started this command {1} times, and each would run the whole job; leave out {0}, since Ductile starts "
        "the ranks itself",
        task->launcher, task->count));
}

int run_command(const Arguments& arguments) {
    RunOptions options = parse_run_options(arguments);
    for (const std::string& warning : options.description.warnings) tell("warning: " + warning);
    if (options.dry_run == DryRun::no) return run_job(std::move(options), Caller::run);
    print(describe_job(options));
    return 0;
}

int run_job(RunOptions options, Caller caller) {
    if (!is_started_once(options)) return 2;
    // The earlier job may have been lost before it could do this. Its name may be about to become ours.
    if (const auto& resume = options.spec.resume; resume && !options.spec.simulation.empty())
        keep_segment(resume->job, options.spec.simulation);
    if (options.detaches) {
        return Detachment::start(
            [&](Detachment& detachment) { return Run(options, caller, &detachment, nullptr).carry_out().status; });
    }
    if (!options.spec.requeues) return Run(options, caller, nullptr, nullptr).carry_out().status;
    Requeuer requeuer(options);
    // The name and the folder are free again before the sequel can start.
    const JobOutcome outcome = Run(options, caller, nullptr, &requeuer).carry_out();
    const int status = requeuer.finish(outcome);
    if (status != outcome.status && !is_live_job(options.spec.name)) JobLogs(options.spec.name).record_status(status);
    return status;
}

}  // namespace ductile::cli
