#include "cli/options/placement_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/process/environment.hpp"
#include "base/error.hpp"
#include "base/posix.hpp"
#include "cli/options/job_options.hpp"
#include "cli/options/pool_options.hpp"
#include "cli/options/run_options.hpp"
#include "daemon/batch_site.hpp"
#include "io/child.hpp"
#include "io/contact.hpp"
#include "io/descriptors.hpp"
#include "model/host_list.hpp"

namespace ductile::cli {
namespace {

constexpr const char* placement_heading = "Which CPUs and GPUs ranks get";

/// One that cannot be read is reported where its hosts are needed.
batch::Allocation read_enclosing_allocation() try {
    if (!agent::is_under_scheduler(agent::to_variables(io::current_environment()))) return {};
    return daemon::BatchSite({}).allocation;
} catch (const Error&) {
    return {};
}

/// Reading it may take a command of the scheduler's.
const batch::Allocation& enclosing_allocation() {
    static const batch::Allocation allocation = read_enclosing_allocation();
    return allocation;
}

/// As srun would. That needs a rank to be one of the job's tasks, or there might be more ranks than GPUs.
int gpus_of_a_task(const RunOptions& options) {
    const JobSpec& spec = options.spec;
    if (spec.oversubscribe || !options.pool.empty() || !options.private_pool.settings.hosts.empty()) return 0;
    const batch::Allocation& allocation = enclosing_allocation();
    if (allocation.gpus_per_task == 0) return 0;
    const int threads = geometry_of(spec).threads;
    return threads == 1 || threads >= allocation.cpus_per_task ? allocation.gpus_per_task : 0;
}

void take_rank_file(const CommandLine& line, const std::string& path, JobSpec& spec) {
    for (const char* other : {"--map-by", "--rank-by"}) {
        if (line.value_of(other)) line.refuse(fmt::format("{} does not go with --rankfile", other));
    }
    const std::string text = io::read_input_file(path, max_host_file_bytes);
    try {
        parse_rank_file(text, spec.placement);
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", path, error.what()));
    }
    SizeSet& sizes = spec.groups.front().sizes;
    if (spec.groups.size() == 1 && sizes.empty())
        sizes = SizeSet::exactly(static_cast<int>(spec.placement.nodes.size()));
}

}  // namespace

void add_placement_options(CommandLine& line, JobSpec& spec) {
    Placement& placement = spec.placement;
    line.heading(placement_heading);
    line.option("--map-by", "UNIT", "What ranks go round: socket, numa, node, ppr:2:socket, slot:PE=4 (default slot)",
                [&spec](const std::string& text) { parse_map_by(text, spec); });
    line.option("--rank-by", "UNIT", "What their numbers go round (default as they are mapped)",
                [&placement](const std::string& text) { parse_rank_by(text, placement); });
    line.option("--bind-to", "core|numa|socket|none", "Or another UNIT (default that of --map-by, or core)",
                [&placement](const std::string& text) { parse_bind_to(text, placement); });
    line.option("--cpu-set", "CORES", "The only cores that it uses on each node: 0-3,8",
                [&placement](const std::string& text) { placement.cpu_set = parse_cpu_list(text); });
    // It is read once it is known what a CPU is.
    line.option("--rankfile", "FILE", "Each rank's host and cores, as Open MPI has them",
                [](const std::string& /*path*/) {});
    line.flag("--use-hwthread-cpus", "A slot or CPU is a hardware thread, and not a core", placement.counts_hwthreads);
    line.flag("--report-bindings", "Print what each rank gets", placement.reports);
    line.number("--gpus-per-process", "Each process gets N GPUs of its own, and sees no others",
                spec.shape.gpus_per_process, 0, most_gpus);
    line.number("--processes-per-gpu", "Each gets one GPU, and N of them the same", spec.shape.processes_per_gpu, 1,
                most_gpus);
}

void settle_placement_options(const CommandLine& line, RunOptions& options) {
    JobSpec& spec = options.spec;
    Placement& placement = spec.placement;
    if (placement.counts_hwthreads) {
        for (CpuRange& range : placement.cpu_set) range.unit = Unit::hwthread;
    }
    if (const auto path = line.value_of("--rankfile")) take_rank_file(line, *path, spec);
    if (line.value_of("--gpus-per-process") || spec.shape.gpus_per_process > 0) return;
    spec.shape.gpus_per_process = line.value_of("--processes-per-gpu") ? 1 : gpus_of_a_task(options);
}

void fit_to_allocation(RunOptions& options) {
    JobSpec& spec = options.spec;
    if (spec.environment.empty()) spec.environment = io::current_environment();
    const batch::Allocation& allocation = enclosing_allocation();
    spec.placement.cpus_per_task = allocation.cpus_per_task;
    // PBS sets both by itself, to the CPUs of a whole chunk, however many ranks that is for.
    const auto threads = variable("OMP_NUM_THREADS");
    if (allocation.id.empty() || !variable("PBS_JOBID") || !threads || threads != variable("NCPUS")) return;
    std::ranges::replace(spec.environment, "OMP_NUM_THREADS=" + *threads,
                         fmt::format("OMP_NUM_THREADS={}", allocation.cpus_per_task));
}

void fit_pool_to_job(RunOptions& options) {
    JobSpec& spec = options.spec;
    daemon::CoordinatorOptions& pool = options.private_pool;
    pool.queue.slots_are_cpus = pool.queue.slots_are_cpus || spec.shape.threads > 1;
    pool.settings.counts_hwthreads = pool.settings.counts_hwthreads || spec.placement.counts_hwthreads;
    add_default_hosts(pool);
    std::vector<Host>& hosts = pool.settings.hosts;
    name_as_candidate(hosts, spec.shape);

    // A rank file may have another name for this machine than the pool has.
    std::map<std::string, std::string> names;
    for (const Host& host : hosts) names[host.name] = host.name;
    for (RankBlock& block : spec.placement.nodes) {
        const auto [name, is_new] = names.try_emplace(block.node, block.node);
        if (is_new && !block.node.starts_with('+') && io::is_this_host(block.node)) {
            const auto own = std::ranges::find_if(hosts, [](const Host& host) { return io::is_this_host(host.name); });
            if (own != hosts.end()) name->second = own->name;
        }
        block.node = name->second;
    }
}

}  // namespace ductile::cli
