#include "cli/couple/pool_of_parts.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/pool_client.hpp"
#include "io/descriptors.hpp"
#include "link/channel.hpp"

namespace ductile::cli {
namespace {

constexpr Duration watch_interval = std::chrono::seconds(2);
/// What kills one coordinator may kill each.
constexpr int most_restarts = 3;

/// Returns when the lifeline closes, or the pool is given up.
void keep_coordinator(int lifeline, const daemon::CoordinatorOptions& pool) {
    const std::string& name = pool.settings.name;
    for (int deaths = 0; !link::wait_until(lifeline, POLLIN, monotonic_now() + watch_interval);) {
        try {
            if (!is_orphaned(io::PoolFolder::named(name))) continue;
            if (++deaths > most_restarts)
                return tell(
                    fmt::format("the coordinator of {} has died {} times, so its jobs are ended", name, deaths));
            daemon::start_coordinator(pool);
            tell("the coordinator of " + name + " died, and has been started again");
        } catch (const Error& error) {
            tell(error.what());
        }
    }
}

}  // namespace

PoolOfParts::PoolOfParts(std::vector<RunOptions>& parts) : name_(name_after(parts.front().spec.name) + "-pool") {
    daemon::CoordinatorOptions pool = parts.front().private_pool;
    pool.settings.name = name_;
    pool.settings.coupled_jobs = parts.size();
    pool.queue.slots_are_cpus =
        std::ranges::any_of(parts, [](const auto& part) { return part.spec.shape.threads > 1; });
    for (RunOptions& part : parts) {
        part.private_pool = pool;
        fit_pool_to_job(part);
        pool = part.private_pool;
    }
    if (daemon::start_coordinator(pool).is_successor()) {
        pool_command({"stop", "--force", name_});
        daemon::start_coordinator(pool);
    }
    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    keeper_ = ::fork();
    if (keeper_ < 0) throw_errno("cannot start a process");
    if (keeper_ == 0) keep(theirs.get(), pool);
    lifeline_ = std::move(ours);
}

PoolOfParts::~PoolOfParts() {
    lifeline_.reset();
    TEMP_FAILURE_RETRY(::waitpid(keeper_, nullptr, 0));
}

void PoolOfParts::keep(int lifeline, const daemon::CoordinatorOptions& pool) const {
    ::setsid();
    io::close_descriptors(3, lifeline);
    // A scheduler signals every process of a batch job, and the reader of messages may have gone.
    for (const int signal : {SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE}) static_cast<void>(std::signal(signal, SIG_IGN));
    keep_coordinator(lifeline, pool);
    try {
        if (io::PoolFolder::named(name_).is_running() || is_orphaned(io::PoolFolder::named(name_)))
            pool_command({"stop", "--force", name_});
    } catch (const Error& error) {
        tell(error.what());
    }
    ::_exit(0);
}

}  // namespace ductile::cli
