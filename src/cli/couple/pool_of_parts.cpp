#include "cli/couple/pool_of_parts.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/pool_client.hpp"
#include "daemon/journal.hpp"
#include "io/descriptors.hpp"
#include "link/channel.hpp"

namespace ductile::cli {
namespace {

constexpr Duration longest_watch_interval = std::chrono::seconds(2);
/// What kills one coordinator may kill each.
constexpr int most_restarts = 3;

/// True when the lifeline closes, and false when the pool is given up.
bool keep_coordinator(int lifeline, const daemon::CoordinatorOptions& pool) {
    const std::string& name = pool.settings.name;
    const io::PoolFolder folder = io::PoolFolder::named(name);
    const Duration interval = std::min(longest_watch_interval, pool.patience() / 4);
    for (int restarts = 0; !link::wait_until(lifeline, POLLIN, monotonic_now() + interval);) {
        try {
            if (folder.is_running()) continue;
            const bool has_journal = daemon::has_journal(folder);
            // One that was stopped has removed both.
            if (!has_journal && !exists(folder.socket_path())) continue;
            if (!has_journal || restarts++ == most_restarts) {
                tell(fmt::format("{} is given up: its coordinator has died {}", name,
                                 has_journal ? fmt::format("after {} restarts", most_restarts) : "without a journal"));
                return false;
            }
            daemon::start_coordinator(pool);
            tell("the coordinator of " + name + " died, and has been started again");
        } catch (const Error& error) {
            tell(error.what());
        }
    }
    return true;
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
    const int command = ::getpid();
    keeper_ = ::fork();
    if (keeper_ < 0) throw_errno("cannot start a process");
    if (keeper_ == 0) keep(command, theirs.get(), pool);
    lifeline_ = std::move(ours);
}

PoolOfParts::~PoolOfParts() {
    lifeline_.reset();
    TEMP_FAILURE_RETRY(::waitpid(keeper_, nullptr, 0));
}

void PoolOfParts::keep(int command, int lifeline, const daemon::CoordinatorOptions& pool) const {
    ::setsid();
    io::close_descriptors(3, lifeline);
    // A scheduler signals every process of a batch job, and the reader of messages may have gone.
    for (const int signal : {SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE}) static_cast<void>(std::signal(signal, SIG_IGN));
    bool waits_in_vain = !keep_coordinator(lifeline, pool);
    try {
        const io::PoolFolder folder = io::PoolFolder::named(name_);
        if ((folder.is_running() || is_orphaned(folder)) && pool_command({"stop", "--force", name_}) == 0)
            waits_in_vain = false;
    } catch (const Error& error) {
        tell(error.what());
    }
    // It would hold its batch job until the agents give up.
    if (waits_in_vain && ::getppid() == command) ::kill(command, SIGTERM);
    ::_exit(0);
}

}  // namespace ductile::cli
