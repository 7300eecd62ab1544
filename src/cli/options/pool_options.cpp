#include "cli/options/pool_options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "base/error.hpp"
#include "cli/options/queue_options.hpp"
#include "daemon/batch_site.hpp"
#include "model/host_list.hpp"
#include "model/shape.hpp"

namespace ductile::cli {
namespace {

/// Heartbeats come ten times as often, and TCP may hold back an acknowledgement for 40 ms.
Duration parse_timeout(const std::string& text) {
    const Duration timeout = parse_duration(text);
    if (timeout < std::chrono::milliseconds(200)) throw InputError("'" + text + "' is too short; the least is 200ms");
    return timeout;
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
    line.option("--setup-script", "FILE", "Runs on each node before it is used; it must succeed",
                [&settings](const std::string& path) { settings.setup_script = absolute_path(path); });
    line.duration("--setup-timeout", "For that script", settings.setup_timeout);
    line.duration("--launch-timeout", "For a host's agent to dial in", settings.launch_timeout);
    line.option("--silence-timeout", "T", "After which a silent node counts as lost (default 30s)",
                [&settings](const std::string& text) { settings.silence_timeout = parse_timeout(text); });
    line.option("--coordinator-timeout", "T",
                "For a coordinator that is dead or stopped to return (default 10m; in a private pool 30s)",
                [&options](const std::string& text) { options.coordinator_timeout = parse_timeout(text); });
    line.option("--log-limit", "SIZE", "Of each of the event log's two files (default 16M)",
                [&options](const std::string& text) { options.log_limit = parse_memory(text); });
    line.duration("--offer-timeout", "For a job to bid on an offer of slots", settings.offer_time);
    line.duration("--reclaim-timeout", "For a job to give back reclaimed slots", settings.reclaim_time);
    add_queue_options(line, options);
}

void add_default_hosts(daemon::CoordinatorOptions& options) {
    std::vector<Host>& hosts = options.settings.hosts;
    if (hosts.empty()) hosts = daemon::BatchSite(options).allocation.hosts;
    if (hosts.empty() && options.queue.scheduler.empty()) hosts.push_back({.name = "localhost"});
}

std::string absolute_path(const std::string& path) {
    if (path.starts_with('/')) return path;
    // This keeps the symbolic links of $PWD, which other hosts are likelier to have than their targets.
    const std::unique_ptr<char, decltype(&std::free)> directory(::get_current_dir_name(), std::free);
    if (!directory) throw_errno("cannot find the working directory");
    return path == "." ? directory.get() : std::string(directory.get()) + "/" + path;
}

}  // namespace ductile::cli
