#include "agent/process/process.hpp"

#include <csignal>

#include "io/descriptors.hpp"

namespace ductile::agent {
namespace {

/// How long the children of a process that has exited may go on printing, as the `tee` of a wrapper script does.
constexpr Duration output_grace = std::chrono::seconds(1);

}  // namespace

Process::Process(io::EventLoop& loop, io::ChildSpec spec, const OnOutput& on_output, OnEnded on_ended)
    : loop_(loop), on_ended_(std::move(on_ended)) {
    const auto capture = [&](std::optional<OutputPipe>& reader, int number) {
        io::Pipe pipe = io::make_pipe();
        spec.descriptors[number] = pipe.write_end.get();
        reader.emplace(
            loop, std::move(pipe.read_end),
            [on_output, number](std::string text) { on_output(number == STDERR_FILENO, std::move(text)); },
            [this] { end_if_silent(); });
        return std::move(pipe.write_end);
    };
    const Descriptor output = capture(output_, STDOUT_FILENO);
    const Descriptor errors = capture(errors_, STDERR_FILENO);
    spec.own_group = true;
    spec.death_signal = SIGKILL;
    child_.emplace(loop, spec, [this](io::ExitStatus exit) {
        exit_ = exit;
        end_after(output_grace);
        output_->drain();
        errors_->drain();
        end_if_silent();
    });
}

Process::~Process() { signal(SIGKILL); }

void Process::signal(int signal) const {
    if (child_->running()) return child_->signal(signal);
    // The group's number is not given to another process while the group has members.
    if (!is_swept_) ::kill(-pid(), signal);
}

void Process::pause_output(bool is_paused) {
    is_output_paused_ = is_paused;
    output_->set_paused(is_paused);
    errors_->set_paused(is_paused);
}

void Process::flush_output() {
    output_->flush();
    errors_->flush();
}

void Process::end_if_silent() {
    if (exit_ && !is_swept_ && output_->is_closed() && errors_->is_closed()) end_after(Duration::zero());
}

void Process::end_after(Duration delay) {
    ending_ = loop_.after(delay, [this] {
        signal(SIGKILL);
        is_swept_ = true;
        flush_output();
        const OnEnded on_ended = std::move(on_ended_);
        on_ended(exit_.value_or(io::ExitStatus()));
    });
}

}  // namespace ductile::agent
