#include "io/command.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "io/descriptors.hpp"

namespace ductile::io {
namespace {

constexpr size_t kept_bytes = size_t{8} << 20;

/// The last few lines, as one.
std::string last_words(std::string_view text) {
    constexpr size_t most_lines = 4;
    constexpr size_t most_bytes = 1000;
    const auto lines = lines_of(text.substr(text.size() - std::min(text.size(), most_bytes)));
    return join({lines.end() - std::min(most_lines, lines.size()), lines.end()}, "; ");
}

/// Collects what a child writes to one of its descriptors.
class Capture {
public:
    /// Gives the end for the child.
    Descriptor open(EventLoop& loop) {
        Pipe pipe = make_pipe();
        source_ = std::move(pipe.read_end);
        set_nonblocking(source_.get());
        readable_ = loop.when_readable(source_.get(), [this] {
            if (!read_some(source_.get(), text_)) readable_.cancel();
            if (text_.size() > 2 * kept_bytes) text_.erase(0, text_.size() - kept_bytes);
        });
        return std::move(pipe.write_end);
    }

    /// Does not wait for the pipe's end, which a daemon that the child left behind may hold.
    std::string finish() {
        readable_.cancel();
        int waiting = 0;
        if (source_) ioctl(source_.get(), FIONREAD, &waiting);
        const size_t complete = text_.size() + static_cast<size_t>(waiting);
        while (text_.size() < complete && read_some(source_.get(), text_)) {
        }
        source_.reset();
        return std::move(text_);
    }

private:
    Descriptor source_;
    Watch readable_;
    std::string text_;
};

}  // namespace

std::string CommandResult::describe() const {
    const std::string what =
        timed_out_after ? "did not finish within " + format_duration(*timed_out_after) : exit.describe();
    const std::string words = last_words(trim(errors).empty() ? output : errors);
    return words.empty() ? what : what + ": " + words;
}

struct Command::State {
    OnDone on_done;
    Capture output;
    Capture errors;
    std::optional<Child> child;
    Watch timer;

    void start(EventLoop& loop, CommandSpec& spec) {
        std::map<int, int>& descriptors = spec.child.descriptors;
        std::vector<Descriptor> ends;
        const auto supply = [&](int number, Descriptor end) {
            descriptors[number] = end.get();
            ends.push_back(std::move(end));
        };
        if (!descriptors.contains(0) && !spec.input.empty()) supply(0, memory_file(spec.input));
        if (!descriptors.contains(1)) supply(1, output.open(loop));
        if (!descriptors.contains(2)) supply(2, errors.open(loop));
        child.emplace(loop, spec.child, [this](ExitStatus exit) { finish({.exit = exit}); });
        if (!spec.timeout) return;
        timer = loop.after(*spec.timeout, [this, timeout = spec.timeout] {
            finish({.exit = {.status = 128 + SIGKILL, .signal = SIGKILL}, .timed_out_after = timeout});
        });
    }

    void fail_soon(EventLoop& loop, const std::string& cause, int status) {
        timer = loop.after({}, [this, cause, status] { finish({.errors = cause, .exit = {.status = status}}); });
    }

    void finish(CommandResult result) {
        timer.cancel();
        child.reset();
        result.output = output.finish();
        result.errors += errors.finish();
        const OnDone callback = std::move(on_done);
        callback(result);
    }
};

Command::Command(EventLoop& loop, CommandSpec spec, OnDone on_done) : state_(std::make_unique<State>()) {
    state_->on_done = std::move(on_done);
    try {
        state_->start(loop, spec);
    } catch (const StartError& error) {
        state_->fail_soon(loop, error.what(), error.status);
    } catch (const Error& error) {
        state_->fail_soon(loop, error.what(), 126);
    }
}

Command::~Command() = default;

void Command::signal(int signal) const {
    if (state_->child) state_->child->signal(signal);
}

CommandResult run_command(CommandSpec spec) {
    EventLoop loop;
    CommandResult outcome;
    const Command command(loop, std::move(spec), [&](const CommandResult& result) {
        outcome = result;
        loop.stop();
    });
    loop.run();
    return outcome;
}

ChildSpec unattended_login(std::vector<std::string> command) {
    std::vector<std::string> environment = current_environment();
    std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SSH_ASKPASS_REQUIRE="); });
    environment.emplace_back("SSH_ASKPASS_REQUIRE=never");
    return {.command = std::move(command), .environment = std::move(environment), .death_signal = SIGTERM};
}

}  // namespace ductile::io
