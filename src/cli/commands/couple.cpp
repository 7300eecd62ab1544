// `ductile couple`. Each job is an ordinary `ductile run --pool` in a process of its own.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <set>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/options/run_options.hpp"
#include "cli/pool_client.hpp"
#include "cli/run/dry_run.hpp"
#include "io/descriptors.hpp"
#include "link/channel.hpp"
#include "model/events.hpp"
#include "model/snapshot_state.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::cli {
namespace {

constexpr const char* couple_footer =
    R"(Each job takes the options of `ductile run`. Where they all run is given once, with the first. Without --pool they
get a pool that ends with them. The first has the standard input, and the exit status is the highest of theirs.
It is 75 only if all that have not finished were suspended.

Example:
  ductile couple --hosts localhost:8 -n 4 ./simulation :: --name analysis -n 1..4 ./analyse)";

/// A signal to the whole process group reaches each job twice, since this process passes it on.
constexpr Duration echo_time = std::chrono::milliseconds(500);

RunOptions parse_part(const Arguments& words, const RunOptions* first) {
    CommandLine line("ductile couple", "[OPTIONS] PROGRAM [ARG...] :: [OPTIONS] PROGRAM [ARG...] [:: ...]",
                     "Runs several jobs in one pool, where they can call ductile_couple.", couple_footer);
    daemon::CoordinatorOptions pool = first != nullptr ? first->private_pool : daemon::CoordinatorOptions();
    pool.settings.hosts.clear();
    RunOptions part = parse_run_options(words, line, pool);
    for (const auto& [name, value] : line.given()) {
        if (first != nullptr && (name == "--pool" || line.heading_of(name) == line.heading_of("--hosts")))
            line.refuse(name + " is for all the jobs, so give it before the first program");
    }
    if (part.detaches || part.spec.requeues) {
        line.refuse(fmt::format("{} is for one job; start each with `ductile run --pool`",
                                part.detaches ? "--detach" : "--requeue"));
    }
    // Its peers know it by this name, so it must not get another when that is in use.
    if (part.spec.name.empty()) {
        part.spec.given_name = name_after(part.spec.groups.front().command.front());
        part.spec.name = with_task_index(part.spec.given_name);
    }
    return part;
}

std::vector<RunOptions> parse_parts(const Arguments& arguments) {
    std::vector<Arguments> sections(1);
    for (const std::string& word : arguments) {
        if (word == "::") {
            sections.emplace_back();
        } else {
            sections.back().push_back(word == "\\::" ? "::" : word);
        }
    }
    std::vector<RunOptions> parts;
    std::set<std::string> names;
    for (const Arguments& section : sections) {
        const std::string& name =
            parts.emplace_back(parse_part(section, parts.empty() ? nullptr : parts.data())).spec.name;
        if (!names.insert(name).second) throw InputError("two jobs are named " + name + "; give each its --name");
    }
    if (parts.size() < 2) throw InputError("ductile couple needs two jobs or more, with :: between them");
    return parts;
}

/// A shared pool, which a process of its own stops when this one and all the jobs' have gone, however they end.
class PoolOfParts {
public:
    explicit PoolOfParts(std::vector<RunOptions>& parts) : name_(name_after(parts.front().spec.name) + "-pool") {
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
        if (keeper_ == 0) keep(theirs.get());
        lifeline_ = std::move(ours);
    }
    PoolOfParts(const PoolOfParts&) = delete;
    PoolOfParts& operator=(const PoolOfParts&) = delete;
    ~PoolOfParts() {
        lifeline_.reset();
        TEMP_FAILURE_RETRY(::waitpid(keeper_, nullptr, 0));
    }

    const std::string& name() const { return name_; }

private:
    [[noreturn]] void keep(int lifeline) const {
        ::setsid();
        io::close_descriptors(3, lifeline);
        // A scheduler signals every process of a batch job.
        for (const int signal : {SIGTERM, SIGUSR1, SIGUSR2}) static_cast<void>(std::signal(signal, SIG_IGN));
        for (std::string nothing; io::read_some(lifeline, nothing);) continue;
        try {
            if (io::PoolFolder::named(name_).is_running() || is_orphaned(io::PoolFolder::named(name_)))
                pool_command({"stop", "--force", name_});
        } catch (const Error& error) {
            tell(error.what());
        }
        ::_exit(0);
    }

    std::string name_;
    int keeper_ = 0;
    Descriptor lifeline_;
};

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
        return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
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

}  // namespace

int couple_command(const Arguments& arguments) {
    std::vector<RunOptions> parts = parse_parts(arguments);
    for (const RunOptions& part : parts) {
        for (const std::string& warning : part.description.warnings) tell("warning: " + warning);
    }
    RunOptions& first = parts.front();
    if (const DryRun form = std::ranges::max_element(parts, {}, &RunOptions::dry_run)->dry_run; form != DryRun::no) {
        for (RunOptions& part : parts) {
            part.dry_run = form;
            part.pool = first.pool;
            part.private_pool = first.private_pool;
        }
        for (RunOptions& part : parts) print(describe_job(part));
        return 0;
    }
    if (!is_started_once(first)) return 2;
    for (const RunOptions& part : parts) {
        if (is_live_job(part.spec.name)) throw Error(fmt::format("a job named {} runs already", part.spec.name));
    }
    if (!first.pool.empty()) {
        const io::PoolFolder pool = find_running_pool(first.pool);
        return run_parts(std::move(parts), pool);
    }
    const PoolOfParts pool(parts);
    const io::PoolFolder folder = io::PoolFolder::named(pool.name());
    if (const int status = carry_out(folder, AddNodes{}); status != 0) return status;
    return run_parts(std::move(parts), folder);
}

}  // namespace ductile::cli
