#include "cli/run/foreground_job.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <map>
#include <system_error>

#include "cli/console.hpp"
#include "cli/pool_client.hpp"
#include "cli/run/job_streams.hpp"
#include "model/events.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::cli {
namespace {

using namespace std::chrono_literals;

/// How long someone who has asked for the end still waits for the pool, or for the reader of the output.
constexpr Duration last_patience = 3s;

bool is_ignored(int signal) {
    struct sigaction action {};
    return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

class ForegroundJob {
public:
    ForegroundJob(const io::PoolFolder& pool, JobName& name, const ForegroundOptions& options)
        : name_(name),
          options_(options),
          client_(loop_, pool, true),
          output_(loop_, options.output, options.error_fd, [this](int failure) { on_output_failure(failure); }),
          input_(loop_, [this](const Packet& packet) { client_.send(packet); }) {}

    JobOutcome run(const JobSpec& spec) {
        suspends_ = !spec.snapshot_dir.empty();
        watch_signals();
        Done done;
        try {
            done = client_.request(Submit{spec}, [this](const Packet& packet) { receive(packet); });
        } catch (const Error& error) {
            done = {.status = 1, .message = error.what()};
        }
        has_ended_ = true;
        // A cancellation for the output's sake has its cause here, and the pool does not know it.
        if (!done.message.empty() && (output_failure_ == 0 || outcome_.suspension)) output_.tell(done.message);
        flush();
        outcome_.status = exit_status(done.status);
        outcome_.is_confirmed = client_.was_answered();
        outcome_.ranks_are_gone = client_.was_answered() && !may_have_ranks_;
        outcome_.is_cut_off =
            outcome_.is_cut_off || interruption_ == SIGTERM || (interruption_ == 0 && !client_.was_answered());
        outcome_.has_lost_reader = output_failure_ != 0;
        return outcome_;
    }

private:
    int exit_status(int jobs_status) const {
        if (outcome_.suspension) return jobs_status;
        if (has_lost_output_ && jobs_status == 0) return 1;
        if (output_failure_ != 0) return output_failure_ == EPIPE ? closed_pipe_status : 1;
        return jobs_status == 0 && !output_.is_flushed() ? signal_status(interruption_) : jobs_status;
    }

    bool is_echo(int signal) {
        const Time now = monotonic_now();
        if (echoes_until_.contains(signal) && now < echoes_until_.at(signal)) return true;
        echoes_until_[signal] = now + options_.echo_time;
        return false;
    }

    void watch_signals() {
        for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
            if (signal == SIGHUP && is_ignored(signal)) continue;  // Under nohup.
            watches_.push_back(loop_.on_signal(signal, [this, signal] {
                if (!is_echo(signal)) interrupt(signal);
            }));
        }
        for (const int signal : {SIGUSR1, SIGUSR2}) {
            watches_.push_back(loop_.on_signal(signal, [this, signal] {
                if (job_ != 0 && !has_ended_ && !is_echo(signal))
                    client_.send(SignalJob{.job = job_, .signal = signal});
            }));
        }
    }

    void receive(const Packet& packet) {
        input_.receive(packet);
        try {
            options_.observe(packet);
        } catch (const Error& error) {
            output_.tell(error.what());
        }
        if (const auto output = packet.as<Output>()) {
            write(*output);
        } else if (packet.is<PayloadLost>()) {
            if (!std::exchange(has_lost_output_, true))
                output_.tell("some output is lost, as its node has died together with the coordinator");
        } else if (const auto submitted = packet.as<JobSubmitted>()) {
            job_ = submitted->job;
            name_.announce();
        } else if (packet.is<JobStarted>()) {
            if (!std::exchange(outcome_.has_started, true) && options_.repeats_steps) mark_recovery();
        } else if (packet.is<JobInterrupted>()) {
            outcome_.is_cut_off = true;
        } else if (packet.is<StepsRepeated>()) {
            mark_recovery();
        } else if (packet.is<EndUnconfirmed>()) {
            may_have_ranks_ = true;
        } else if (packet.is<JobSuspended>()) {
            outcome_.suspension = packet.as<JobSuspended>();
        } else if (const auto notice = packet.as<Notice>()) {
            output_.tell(notice->text);
        } else if (const auto epoch = packet.as<EpochStarted>()) {
            if (epoch->epoch > 0 && !options_.quiet) output_.tell(describe_resize(*epoch));
        }
    }

    void mark_recovery() {
        output_.mark(name_.name() + " recovers here, and repeats the steps that it had not saved",
                     options_.repeats_steps);
    }

    void write(const Output& output) {
        const OutputWritten receipt{.job = output.job, .node = output.node, .bytes = output.text.size()};
        output_.write(output, [this, receipt] {
            if (!has_ended_) client_.send(receipt);
        });
    }

    /// Only a second Ctrl-C kills: `timeout` and shells send SIGTERM and SIGHUP twice, to the process and to its group.
    void interrupt(int signal) {
        const int earlier = std::exchange(interruption_, signal);
        if (earlier == 0 && signal == SIGINT) cancel(signal);
        // SIGTERM is how a scheduler says that the batch job's time is up, and SIGHUP comes from a closed terminal.
        if (earlier == 0 && signal != SIGINT) {
            suspend_or_cancel(signal,
                              signal == SIGHUP ? "its `ductile run` got SIGHUP" : "its `ductile run` got SIGTERM");
        }
        const bool insists = earlier != 0 && signal == SIGINT;
        if (impatience_ || (!insists && !client_.awaits_coordinator())) return;
        if (insists) cancel(SIGKILL);
        impatience_ = loop_.after(last_patience, [this, signal] {
            client_.give_up({.status = signal_status(signal),
                             .message = fmt::format("left {} before its pool had confirmed the end", name_.name())});
        });
    }

    void on_output_failure(int failure) {
        if (output_failure_ != 0) return;
        output_failure_ = failure;
        if (interruption_ == 0) suspend_or_cancel(SIGTERM, "its output cannot be written");
        if (failure == EPIPE) return;
        output_.tell(
            fmt::format("cannot write the output of {}: {}", name_.name(), std::generic_category().message(failure)));
    }

    void suspend_or_cancel(int signal, const char* reason) {
        if (!suspends_) return cancel(signal);
        if (!has_ended_) client_.send(SuspendJob{.reason = reason});
    }

    void cancel(int signal) {
        if (!has_ended_) client_.send(Cancel{.job = name_.name(), .signal = signal});
    }

    /// A pager may take as long as it likes, as with any program, unless a signal has asked for the end.
    void flush() {
        while (!output_.is_flushed() && interruption_ == 0) {
            loop_.run_until([this] { return output_.is_flushed() || interruption_ != 0; }, 1h);
        }
        const Time deadline = monotonic_now() + last_patience;
        while (!output_.is_flushed() && monotonic_now() < deadline) {
            loop_.run_until([this] { return output_.is_flushed(); }, deadline - monotonic_now());
        }
    }

    JobName& name_;
    const ForegroundOptions& options_;
    io::EventLoop loop_;
    PoolClient client_;
    JobOutput output_;
    JobInput input_;
    std::vector<io::Watch> watches_;
    io::Watch impatience_;
    JobOutcome outcome_;
    JobId job_ = 0;
    bool suspends_ = false;
    bool has_lost_output_ = false;
    bool may_have_ranks_ = false;
    bool has_ended_ = false;
    std::map<int, Time> echoes_until_;
    int interruption_ = 0;    ///< The last signal that asked for the end.
    int output_failure_ = 0;  ///< An errno.
};

}  // namespace

JobOutcome run_in_foreground(const io::PoolFolder& pool, const JobSpec& spec, JobName& name,
                             const ForegroundOptions& options) {
    if (!is_orphaned(pool) && !pool.contact().addresses.empty()) name.answer_other_hosts();
    return ForegroundJob(pool, name, options).run(spec);
}

}  // namespace ductile::cli
