#include "cli/options/pool_options.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/error.hpp"
#include "cli/options/machine_names.hpp"
#include "daemon/batch_site.hpp"
#include "model/host_list.hpp"
#include "model/shape.hpp"

namespace ductile::cli {
namespace {

/// Heartbeats come ten times as often, and TCP may hold back an acknowledgement for 40 ms.
constexpr const char* shortest_timeout = "200ms";

struct QueueOption {
    std::string_view name;
    std::string_view scheduler;  ///< The only one that it goes with; empty for any.
};
constexpr std::array<QueueOption, 13> queue_options{{{"--scheduler"},
                                                     {"--submit-arg"},
                                                     {"--helper-slots"},
                                                     {"--helper-nodes"},
                                                     {"--helper-time"},
                                                     {"--helper-pe", "gridengine"},
                                                     {"--idle-only"},
                                                     {"--keep-allocation"},
                                                     {"--poll-interval"},
                                                     {"--scheduler-timeout"},
                                                     {"--submit-command", "custom"},
                                                     {"--query-command", "custom"},
                                                     {"--cancel-command", "custom"}}};

void add_queue_options(CommandLine& line, daemon::CoordinatorOptions& options) {
    batch::QueueOptions& queue = options.queue;
    core::QueueSettings& settings = options.settings.queue;
    line.choice("--scheduler", batch::scheduler_names(), "Get further nodes through this batch queue",
                [&queue](size_t index) { queue.scheduler = batch::scheduler_names().at(index); });
    line.repeatable("--submit-arg", "ARG", "One more argument of its submit command: --submit-arg=--partition=short",
                    [&queue](const std::string& argument) { queue.submit_arguments.push_back(argument); });
    line.number("--helper-slots", "The most slots on a helper job's node (default as in this allocation, or 1)",
                settings.helper_slots, 1, max_slots_per_host);
    line.number("--helper-nodes", "The most nodes of one helper job (default 0, for any number)", settings.helper_nodes,
                0, static_cast<int>(max_hosts));
    line.option("--helper-time", "T", "A helper job's time limit (default what this batch job has left, or 1h)",
                [&settings](const std::string& text) { settings.helper_time = parse_at_least(text, "5s"); });
    line.text("--helper-pe", "NAME", "Grid Engine's parallel environment for slots on one host (default smp)",
              queue.parallel_environment);
    line.flag("--idle-only", "Above the minimum, take only idle slots, and yield them to waiting jobs",
              settings.idle_only);
    line.flag("--keep-allocation", "Give back no node of this batch job", settings.keep_allocation);
    line.duration("--poll-interval", "Between two looks at the batch queue", settings.poll_interval);
    line.duration("--scheduler-timeout", "For each command of the scheduler", options.scheduler_timeout);
    line.text("--submit-command", "COMMAND", "For --scheduler custom: starts a helper job", queue.submit_command);
    line.text("--query-command", "COMMAND", "For --scheduler custom: prints their states", queue.query_command);
    line.text("--cancel-command", "COMMAND", "For --scheduler custom: ends them", queue.cancel_command);
}

}  // namespace

void add_host_options(CommandLine& line, std::vector<Host>& hosts) {
    const auto take = [&hosts](std::vector<Host> more) {
        if (!hosts.empty()) throw InputError("give either --hosts or --hostfile");
        hosts = std::move(more);
    };
    line.option("--hosts", "HOST[:SLOTS],...", "Such as localhost:8 or node[01-04]:16; without SLOTS, one a core",
                [take](const std::string& text) { take(parse_host_list(text)); });
    line.option("--hostfile", "FILE", "A host file of Open MPI, Hydra, PBS, Grid Engine or LSF",
                [take](const std::string& path) { take(read_host_file(path)); });
}

void add_pool_options(CommandLine& line, daemon::CoordinatorOptions& options) {
    core::PoolSettings& settings = options.settings;
    add_host_options(line, settings.hosts);
    line.text("--ssh", "COMMAND", "Reaches other hosts (default $DUCTILE_SSH, or ssh)", options.ssh);
    line.text("--remote-ductile", "PATH", "Where ductile is on other hosts (default as here)", options.remote_program);
    line.text("--listen", "ADDRESS[:PORT]", "Where agents dial in (default $DUCTILE_LISTEN, or any free port)",
              options.listen);
    line.number("--fan-out", "The most agents that one host starts, or passes messages to", settings.fan_out, 2,
                static_cast<int>(max_hosts));
    line.option("--setup-script", "FILE", "Runs on each node before it is used; it must succeed",
                [&settings](const std::string& path) { settings.setup_script = absolute_path(path); });
    line.duration("--setup-timeout", "For that script", settings.setup_timeout);
    line.duration("--launch-timeout", "For a host's agent to dial in", settings.launch_timeout);
    line.option(
        "--silence-timeout", "T", "After which a silent node counts as lost (default 30s)",
        [&settings](const std::string& text) { settings.silence_timeout = parse_at_least(text, shortest_timeout); });
    line.option(
        "--coordinator-timeout", "T",
        "For a lost coordinator to return (default 10m; private pool 30s, in a batch job 3h)",
        [&options](const std::string& text) { options.coordinator_timeout = parse_at_least(text, shortest_timeout); });
    line.option("--log-limit", "SIZE", "Of each of the event log's two files (default 16M)",
                [&options](const std::string& text) { options.log_limit = parse_memory(text); });
    line.duration("--offer-timeout", "For a job to bid on an offer of slots", settings.offer_time);
    line.duration("--reclaim-timeout", "For a job to give back reclaimed slots", settings.reclaim_time);
    add_queue_options(line, options);
}

bool is_queue_option(std::string_view name) { return std::ranges::count(queue_options, name, &QueueOption::name) > 0; }

void check_queue_options(const CommandLine& line, const std::string& heading,
                         const daemon::CoordinatorOptions& options) {
    const std::string& scheduler = options.queue.scheduler;
    for (const auto& [name, value] : line.given_under(heading)) {
        const auto option = std::ranges::find(queue_options, name, &QueueOption::name);
        if (option == queue_options.end()) continue;
        if (!option->scheduler.empty() && option->scheduler != scheduler) {
            line.refuse(fmt::format("{} goes only with --scheduler {}", name, option->scheduler));
        }
        if (scheduler.empty()) line.refuse(fmt::format("{} goes only with --scheduler", name));
    }
}

void add_default_hosts(daemon::CoordinatorOptions& options) {
    std::vector<Host>& hosts = options.settings.hosts;
    const std::vector<Host> allocated = daemon::BatchSite(options).allocation.hosts;
    hosts = hosts.empty() ? allocated : choose_among(allocated, hosts);
    if (hosts.empty() && options.queue.scheduler.empty()) hosts.push_back({.name = "localhost"});
}

Duration parse_at_least(const std::string& text, const std::string& least) {
    if (parse_duration(text) < parse_duration(least)) throw InputError("it must be at least " + least);
    return parse_duration(text);
}

std::string absolute_path(const std::string& path) {
    if (path.starts_with('/')) return path;
    // This keeps the symbolic links of $PWD, which other hosts are likelier to have than their targets.
    const std::unique_ptr<char, decltype(&std::free)> directory(::get_current_dir_name(), std::free);
    if (!directory) throw_errno("cannot find the working directory");
    return path == "." ? directory.get() : std::string(directory.get()) + "/" + path;
}

}  // namespace ductile::cli
