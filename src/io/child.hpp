#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "io/descriptors.hpp"
#include "io/event_loop.hpp"

namespace ductile::io {

/// A child starts with default signal dispositions, no signal blocked, and no descriptors but those named here.
struct ChildSpec {
    /// A program without a slash is looked for in the child's own PATH; one with a slash, from the child's directory.
    std::vector<std::string> command;
    std::optional<std::vector<std::string>> environment;  ///< NAME=VALUE. Ours when it is absent.
    std::string directory;                                ///< Ours when it is empty.
    std::map<int, int> descriptors;  ///< The child's number -> ours. 0, 1 and 2 are /dev/null unless they are named.
    /// It leads a process group. Signals then go to the whole group.
    bool own_group = true;
    bool sweep_group = false;  ///< When it exits, what is left of its group is killed.
    /// Sent to it when the thread that started it ends. SIGKILL also goes to its own group, when this process or the
    /// Child ends.
    int death_signal = 0;
    std::vector<int> cpus;  ///< The operating system's numbers of the processors to bind it to; empty for ours.
    std::vector<int> ignored_signals;  ///< The exceptions to the default dispositions.
};

/// The program could not be started.
class StartError : public Error {
public:
    StartError(const std::string& text, int shell_status) : Error(text), status(shell_status) {}
    int status;  ///< 127 when the program was not found, else 126.
};

struct ExitStatus {
    int status = 0;  ///< As a shell has it: 128 + the signal.
    int signal = 0;
    /// "exited with status 3", "was killed by signal 9 (Killed)".
    std::string describe() const;
};

/// A running program. Destroying this kills it, unless it has ended; that is allowed from within `on_exit`.
class Child {
public:
    using OnExit = std::function<void(ExitStatus)>;

    /// Returns once the program runs. Throws StartError.
    Child(EventLoop& loop, const ChildSpec& spec, OnExit on_exit);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    int pid() const { return pid_; }
    bool running() const { return running_; }
    /// Does nothing once it has ended.
    void signal(int signal) const;

private:
    void collect();

    int pid_ = 0;
    bool running_ = true;
    bool own_group_;
    bool sweep_group_;
    OnExit on_exit_;
    Watch child_signal_;
    Pipe leash_;  ///< Whichever end closes first makes the other signal the group.
};

/// Lets this process open as many descriptors as it may. Children get the limit that it had before.
void raise_descriptor_limit();

/// Descendants whose parents end become this process's children, and are reaped while the Watch lives.
Watch adopt_orphans(EventLoop& loop);

/// This process's environment, as NAME=VALUE.
std::vector<std::string> current_environment();
/// The full path of the running program.
std::string current_executable();

}  // namespace ductile::io
