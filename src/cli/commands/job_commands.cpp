// The commands that act on a running job.

#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_names.hpp"
#include "cli/options/job_options.hpp"
#include "cli/pool_client.hpp"
#include "model/pool_state.hpp"
#include "model/tuning.hpp"
#include "snapshot/run_records.hpp"

namespace ductile::cli {
namespace {

constexpr const char* resize_footer = R"(SIZES is 4, 2..8, 2.. or 1,4,9,16. +N and -N change the size by that much.
A request that fails or times out leaves the job as it was.

Examples:
  ductile resize heat 8
  ductile resize heat -2
  ductile resize heat --remove 0,3
  ductile resize climate ocean=6 air=2..4)";

constexpr const char* tune_footer = R"(Settings, each of which also takes auto for the MPI library's default:
  transport    shm, tcp
  eager_limit  bytes, such as 4096 or 64K
  allreduce    recursive_doubling, rabenseifner
  bcast        binomial, scatter_allgather
  alltoall     linear, pairwise, bruck
Any variable that starts with OMPI_MCA_, MPIR_CVAR_, UCX_ or FI_ can be set too; an empty value takes it back.
Settings are tried in a throw-away world first. If that fails, the job goes on as it was.

Examples:
  ductile tune heat transport=tcp eager_limit=64K
  ductile tune --auto heat
  ductile tune --auto heat eager_limit=16K eager_limit=64K)";

constexpr const char* suspend_footer =
    R"(Its `ductile run` exits with 75. If the snapshot cannot be written, the job goes on.
All nodes of the job must share DIR. In restart mode the program stops into its own restart files.

Example:
  ductile suspend heat saved
  ductile run --resume saved -n 12 ./heat)";

/// The name of the job whose snapshot is there. One that cannot be read may still be worth something to somebody.
std::string occupant_of(const std::string& folder) {
    try {
        if (const auto run = snapshot::read_run_record(folder, snapshot::RecordKind::restart)) return run->job;
        if (!snapshot::holds_snapshot(folder)) return "";
        return snapshot::read_manifest(folder).job;
    } catch (const InputError& error) {
        throw InputError(std::string(error.what()) + "; remove that snapshot, or choose another folder");
    }
}

/// A job that waits simply starts at its new sizes. One that waits only for its private pool's agents should not, or
/// the result of `ductile run ... & ductile resize ...` would depend on which is quicker.
io::PoolFolder find_started_job(const std::string& job) {
    io::PoolFolder pool = find_live_job(job);
    const auto has_started = [&pool] {
        const PoolState state = ask_for_state(pool, {.phases_only = true});
        return !state.is_private || state.jobs.empty() || state.jobs.begin()->second.phase != JobPhase::waiting;
    };
    if (pool.name() == job) poll_until(has_started, std::chrono::seconds(5));
    return pool;
}

}  // namespace

int resize_command(const Arguments& arguments) {
    Resize request;
    bool no_wait = false;
    Duration timeout{};
    CommandLine line("ductile resize", "[OPTIONS] JOB SIZES|+N|-N|GROUP=SIZES...",
                     "Sets a job's wanted sizes, and returns once the new epoch runs.", resize_footer);
    line.text("--group", "NAME", "The group to resize, where the job has several", request.group);
    line.flag("--no-wait", "Return once the request is accepted", no_wait);
    line.duration("--timeout", "Give up unless the ranks have agreed by then (default the job's timeouts)", timeout);
    line.option("--remove", "MEMBER,...", "These members leave; without SIZES, their groups shrink by as many",
                [&request](const std::string& text) {
                    for (const auto member : split(text, ','))
                        request.leavers.push_back(parse_number(member, 0, INT_MAX));
                });
    const Arguments words = line.parse(arguments, 1, SIZE_MAX);
    if (words.size() == 1 && request.leavers.empty()) line.refuse("no sizes are given");

    request.job = meant_name(words.front());
    request.sizes = join({words.begin() + 1, words.end()}, " ");
    request.wait = !no_wait;
    if (timeout > Duration::zero()) request.timeout = timeout;
    // A bad spelling is bad input, whether or not the job exists.
    if (words.size() > 1) parse_wishes(request.sizes);
    return carry_out(find_started_job(request.job), request);
}

int tune_command(const Arguments& arguments) {
    Tune request;
    CommandLine line("ductile tune", "[OPTIONS] JOB [KEY=VALUE...]",
                     "Changes the transport and protocol settings of a running job's MPI.", tune_footer);
    line.flag("--auto", "Try the given values, or a built-in list, on the job and keep the fastest", request.automatic);
    line.duration("--window", "For how long --auto measures each", request.window);
    const Arguments words = line.parse(arguments, 1, SIZE_MAX);

    request.job = meant_name(words.front());
    request.settings = {words.begin() + 1, words.end()};
    parse_tuning(request.settings, request.automatic);
    return carry_out(find_started_job(request.job), request);
}

int suspend_command(const Arguments& arguments) {
    CommandLine line("ductile suspend", "JOB DIR", "Stops a job into a snapshot on disk, for `ductile run --resume`.",
                     suspend_footer);
    const Arguments words = line.parse(arguments, 2, 2);
    SuspendJob request{.job = meant_name(words[0]), .folder = folder_path(words[1]), .reason = users_reason};
    const io::PoolFolder pool = find_started_job(request.job);
    const std::optional<io::Claim> claim = try_to_claim_folder(request.folder);
    request.is_claimed = !claim;
    // The job that has claimed the folder may be replacing its snapshot just now.
    if (claim) request.occupant = occupant_of(request.folder);
    const int status = carry_out(pool, request);
    // So that the next command can use the name, and the folder.
    if (status == 0) poll_until([&request] { return !is_live_job(request.job); }, std::chrono::seconds(5));
    return status;
}

int cancel_command(const Arguments& arguments) {
    CommandLine line("ductile cancel", "JOB", "Ends a job: its ranks get SIGTERM, and soon after SIGKILL.");
    const std::string job = meant_name(line.parse(arguments, 1, 1).front());
    const int status = carry_out(find_live_job(job), Cancel{.job = job});
    // So that the next command can use the name. The job has ended even if its `ductile run` is slow to notice.
    if (status == 0) poll_until([&job] { return !is_live_job(job); }, std::chrono::seconds(5));
    return status;
}

}  // namespace ductile::cli
