#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/process/output_pipe.hpp"
#include "io/child.hpp"

namespace ductile::agent {

/// A member's process, with the processes that it starts and the output of them all.
class Process {
public:
    using OnOutput = std::function<void(bool is_error, std::string text)>;
    /// Called after the last output, when the process group has been killed. It may destroy the Process.
    using OnEnded = std::function<void(io::ExitStatus)>;

    /// Supplies descriptors 1 and 2. Throws io::StartError, or Error when the agent is out of descriptors.
    Process(io::EventLoop& loop, io::ChildSpec spec, const OnOutput& on_output, OnEnded on_ended);
    ~Process();
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    int pid() const { return child_->pid(); }
    /// For its whole process group.
    void signal(int signal) const;
    void pause_output(bool is_paused);
    bool is_output_paused() const { return is_output_paused_; }
    /// Passes on all that it has printed so far.
    void flush_output();

private:
    void end_if_silent();
    void end_after(Duration delay);

    io::EventLoop& loop_;
    OnEnded on_ended_;
    std::optional<OutputPipe> output_;
    std::optional<OutputPipe> errors_;
    std::optional<io::Child> child_;
    std::optional<io::ExitStatus> exit_;
    bool is_swept_ = false;
    bool is_output_paused_ = false;
    io::Watch ending_;
};

}  // namespace ductile::agent
