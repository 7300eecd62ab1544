#include "agent/fence.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "base/error.hpp"
#include "link/channel.hpp"

namespace ductile::agent {
namespace {

bool has_news(int fd) {
    pollfd watched{.fd = fd, .events = POLLIN};
    return ::poll(&watched, 1, 0) > 0;
}

/// It was forked from a process with threads, so it makes only system calls.
[[noreturn]] void be_a_fuse(int control, int held, std::optional<Time> expiry) {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    ::prctl(PR_SET_NAME, "ductile-fuse");
    ::dup2(control, STDIN_FILENO);
    ::dup2(held, STDOUT_FILENO);
    io::close_descriptors(STDERR_FILENO, -1);

    sigevent death{};
    death.sigev_notify = SIGEV_SIGNAL;
    death.sigev_signo = SIGKILL;
    timer_t timer{};
    if (expiry && ::timer_create(CLOCK_BOOTTIME, &death, &timer) != 0) ::_exit(1);
    const auto set_timer = [&timer](Time time) {
        const itimerspec setting{
            .it_value = {.tv_sec = time.count() / 1'000'000, .tv_nsec = time.count() % 1'000'000 * 1000}};
        ::timer_settime(timer, TIMER_ABSTIME, &setting, nullptr);
    };
    if (expiry) set_timer(*expiry);
    ::send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
    for (Time time{}; TEMP_FAILURE_RETRY(::read(STDIN_FILENO, &time, sizeof time)) == sizeof time;) set_timer(time);
    ::_exit(0);
}

}  // namespace

Time time_since_boot() {
    timespec time{};
    ::clock_gettime(CLOCK_BOOTTIME, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
}

Fence::Fuse::Fuse(int held, std::optional<Time> expiry) {
    auto [ours, theirs] = link::socket_pair(SOCK_SEQPACKET);
    pid = ::fork();
    if (pid < 0) throw_errno("cannot start a process for the agent's fence");
    if (pid == 0) be_a_fuse(theirs.get(), held, expiry);
    theirs.reset();
    control = std::move(ours);
    // Should this hang, the heartbeats end, and so the coordinator has the deadline.
    char ready = 0;
    if (TEMP_FAILURE_RETRY(::read(control.get(), &ready, 1)) != 1)
        throw Error("cannot set a timer for the agent's fence");
}

bool Fence::Fuse::is_blown() const { return has_news(control.get()); }

void Fence::Fuse::blow() const {
    if (!is_blown()) ::kill(pid, SIGKILL);
}

Fence::Fence(int socket, Time expiry) : timer_(pipe_.write_end.get(), expiry), breaker_(pipe_.write_end.get(), {}) {
    io::signal_on_activity(pipe_.read_end.get(), ::getpid(), SIGKILL);
    pipe_.write_end.reset();
    io::signal_on_activity(socket, breaker_.pid, SIGKILL);
    if (has_news(socket)) note_break();
}

// To close it is not enough: a rank that is just being started has a copy.
Fence::~Fence() { ::fcntl(pipe_.read_end.get(), F_SETFL, 0); }

void Fence::extend(Time expiry) const {
    ::send(timer_.control.get(), &expiry, sizeof expiry, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace ductile::agent
