#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/child.hpp"

namespace ductile::io {

struct CommandSpec {
    ChildSpec child;                  ///< Those of 0, 1 and 2 that it does not name are supplied and captured.
    std::string input;                ///< All of its standard input.
    std::optional<Duration> timeout;  ///< It is killed after this. Only a command that is meant to stay has none.
};

struct CommandResult {
    /// Only the last mebibytes of each are kept.
    std::string output;
    std::string errors;
    ExitStatus exit;  ///< 126 or 127 when it could not be started, with the cause in `errors`.
    std::optional<Duration> timed_out_after;

    bool succeeded() const { return exit.status == 0 && !timed_out_after; }
    /// "exited with status 255: <its last words>", "did not finish within 30 s".
    std::string describe() const;
};

/// A program whose output is captured. Destroying this kills it; that is allowed from within `on_done`.
class Command {
public:
    using OnDone = std::function<void(const CommandResult&)>;

    /// `on_done` is called once, from the loop, also when the program cannot be started.
    Command(EventLoop& loop, CommandSpec spec, OnDone on_done);
    ~Command();

    void signal(int signal) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// The same, blocking.
CommandResult run_command(CommandSpec spec);

/// For ssh or its like, where there is nobody to answer a prompt or a dialog.
ChildSpec unattended_login(std::vector<std::string> command);

}  // namespace ductile::io
