#include "client/session/input_position.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/error.hpp"
#include "client/streams/runtimes.hpp"

namespace ductile::client {
namespace {

/// Runtimes read ahead, so the position of descriptor 0 is not that of the program. Fortran reads through C's stdin.
size_t unread_standard_input() { return unread_c_input() + unread_cpp_input() + unread_binding_input(); }

/// Also clears all states of error and end of file.
void forget_standard_input() {
    forget_c_input();
    forget_cpp_input();
    forget_fortran_input();
    forget_binding_input();
}

/// How far the program has read in the regular file on descriptor 0; nothing if that is something else.
std::optional<uint64_t> position_in_input_file() {
    struct stat status {};
    if (::fstat(STDIN_FILENO, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    if (const auto position = fortran_input_position()) return static_cast<uint64_t>(*position);
    return static_cast<uint64_t>(::lseek(STDIN_FILENO, 0, SEEK_CUR)) - unread_standard_input();
}

void move_in_input_file(uint64_t position) {
    // Unit 5 moves the descriptor when it has to, and trusts that nobody else has.
    const bool is_fortrans = fortran_input_position().has_value();
    forget_standard_input();
    move_fortran_input(static_cast<int64_t>(position));
    if (!is_fortrans && ::lseek(STDIN_FILENO, static_cast<off_t>(position), SEEK_SET) < 0) {
        throw_errno("cannot go on in the file on standard input");
    }
}

/// The bytes of a pipe that wait in the runtimes, and in the kernel.
using Backlog = std::pair<size_t, int>;

/// Of a pipe that a wrapper has put on descriptor 0, when this process became rank 0. Nobody can say how much of it has
/// been read, but only whether the program goes on reading.
std::optional<Backlog> first_backlog;

Backlog backlog() {
    int in_pipe = 0;
    ::ioctl(STDIN_FILENO, FIONREAD, &in_pipe);
    return {unread_standard_input(), in_pipe};
}

bool has_wrappers_pipe(const AgentLink& agent) {
    static const bool has_one = [&agent] {
        struct stat status {};
        return ::fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
               status.st_ino != agent.welcome().input_inode;
    }();
    if (has_one && !first_backlog) first_backlog = backlog();
    return has_one;
}

}  // namespace

std::string obstacle_to_passing_input() {
    if (!first_backlog) return "";
    // The writer can only add to the pipe.
    const Backlog now = backlog();
    if (now.first == first_backlog->first && now.second >= first_backlog->second) return "";
    return "its standard input is a pipe from its wrapper, which no other process can go on reading; give the input to "
           "`ductile run`, or redirect it from a file";
}

void report_input_position(AgentLink& agent, link::InputRead::Moment moment) {
    link::InputRead read{moment};
    const std::optional<uint64_t> position = has_wrappers_pipe(agent) ? 0 : position_in_input_file();
    if (!position) read.unread = unread_standard_input();
    // What later processes get before their first epoch is a stretch of the agent's pipe.
    if (moment != link::InputRead::Moment::first_epoch) read.position_in_file = position;
    AgentLink::expect<link::Pass>(agent.ask(read));
}

void take_over_input(AgentLink& agent) {
    const bool has_file = position_in_input_file().has_value();
    const bool has_own = has_wrappers_pipe(agent) || has_file;
    link::Delivery answer = agent.await(link::TakeInput{has_own});
    if (has_own) {
        const uint64_t position = AgentLink::expect<link::InputRead>(answer).position_in_file.value_or(0);
        if (has_file) move_in_input_file(position);
        return;
    }
    AgentLink::expect<link::Pass>(answer);
    Descriptor& input = answer.descriptors.at(0);
    // Where the program has closed descriptor 0, the new one may have that number already, and is close-on-exec.
    const Descriptor spare(input.get() == STDIN_FILENO ? ::dup(input.release()) : input.release());
    if (::dup2(spare.get(), STDIN_FILENO) < 0) throw_errno("cannot take over standard input");
    forget_standard_input();
}

}  // namespace ductile::client
