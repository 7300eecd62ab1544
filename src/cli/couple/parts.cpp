#include "cli/couple/parts.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>

#include "cli/console.hpp"
#include "cli/pool_client.hpp"
#include "model/events.hpp"
#include "model/snapshot_state.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::cli {
namespace {

/// A signal to the whole process group reaches each job twice, since this process passes it on.
constexpr Duration echo_time = std::chrono::milliseconds(500);

int slots_needed(const std::vector<RunOptions>& parts) {
    int needed = 0;
    for (const RunOptions& part : parts) {
        if (part.spec.oversubscribe) return 0;
        for (const GroupSpec& group : part.spec.groups)
            needed += group.sizes.min() * std::max(part.spec.shape.threads, 1);
    }
    return needed;
}

/// A script resumes the jobs when it sees that they were suspended, so any failure ranks higher.
int worse_status(int one, int other) {
    return std::ranges::max(one, other, {},
                            [](int status) { return std::pair(status != 0 && status != suspended_status, status); });
}

int status_of(const std::function<int()>& work) {
    try {
        return work();
    } catch (const std::exception& error) {
        tell(error.what());
        return error_status(error);
    }
}

int run_part(RunOptions part, const io::PoolFolder& pool, const ExpectJobs& company) {
    const link::PeerName name{part.spec.name, part.spec.given_name};
    bool is_submitted = false;
    part.foreground.observe = [&](const Packet& packet) { is_submitted = is_submitted || packet.is<JobSubmitted>(); };
    part.foreground.echo_time = echo_time;
    const int status = status_of([&] { return run_job(std::move(part), Caller::run); });
    if (!is_submitted && pool.is_running())
        status_of([&] { return carry_out(pool, JobWithheld{name, status, company.names}); });
    return status;
}

void become_part(bool has_input, int parent, const sigset_t& mask) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (::getppid() != parent) ::_exit(1);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (!has_input) ::dup2(Descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
}

}  // namespace

int run_parts(std::vector<RunOptions> parts, const io::PoolFolder& pool) {
    ExpectJobs expected{.slots = slots_needed(parts)};
    for (const RunOptions& part : parts) expected.names.push_back(part.spec.name);
    if (const int status = carry_out(pool, expected); status != 0) return status;

    sigset_t watched{};
    sigset_t before{};
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) ::sigaddset(&watched, signal);
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    ::sigprocmask(SIG_BLOCK, &watched, &before);

    std::map<int, bool> running;  // Whether each can be suspended.
    for (const int parent = ::getpid(); RunOptions & part : parts) {
        part.pool = pool.name();
        const int pid = ::fork();
        if (pid == 0) {
            become_part(running.empty(), parent, before);
            ::_exit(run_part(std::move(part), pool, expected));
        }
        if (pid > 0) {
            running[pid] = !part.spec.snapshot_dir.empty();
            continue;
        }
        for (const auto& started : running) ::kill(started.first, SIGTERM);
        throw_errno("cannot start a process");
    }
    int worst = 0;
    int cut_short = 0;  // The status of jobs that had nothing to save when the signal came.
    bool is_warned = false;
    // Each job has its own deadlines.
    for (siginfo_t info{}; !running.empty();) {
        if (::sigwaitinfo(&watched, &info) < 0) continue;
        is_warned = is_warned || info.si_signo == SIGTERM || info.si_signo == SIGHUP;
        std::erase_if(running, [&](const auto& entry) {
            const auto [pid, saves] = entry;
            // Ctrl-C has reached the whole process group, and a second one kills.
            const bool is_ctrl_c = info.si_signo == SIGINT && info.si_code == SI_KERNEL;
            if (info.si_signo != SIGCHLD && !is_ctrl_c) ::kill(pid, info.si_signo);
            int status = 0;
            if (::waitpid(pid, &status, WNOHANG) != pid) return false;
            status = WIFEXITED(status) ? WEXITSTATUS(status) : signal_status(WTERMSIG(status));
            const bool is_cut_short =
                !saves && is_warned && (status == signal_status(SIGTERM) || status == signal_status(SIGHUP));
            int& kind = is_cut_short ? cut_short : worst;
            kind = worse_status(kind, status);
            return true;
        });
    }
    return worst == suspended_status ? worst : worse_status(worst, cut_short);
}

}  // namespace ductile::cli
