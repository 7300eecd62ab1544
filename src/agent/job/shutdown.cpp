#include "agent/job/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "agent/job/modes/resize_mode.hpp"
#include "agent/process/process_table.hpp"

namespace ductile::agent {
namespace {

/// For a rank to save its work after SIGTERM or SIGINT.
constexpr Duration closing_grace = std::chrono::seconds(2);
/// The ranks of a failed job have said all when they have been silent this long, or at the latest after five times
/// that.
constexpr Duration last_silence = std::chrono::seconds(1);

/// Polls are counted, and not time, so a node that was suspended as a whole holds nothing against its ranks.
constexpr int polls_per_timeout = 4;

void end_members(LocalJob& job, int signal) {
    for (const auto& [id, member] : job.members) {
        member.process->signal(signal);
        member.process->signal(SIGCONT);  // One that is stopped would not get to see it.
    }
    if (!job.closing) {
        job.closing = job.node.loop.after(closing_grace, [&job] {
            for (const auto& [id, member] : job.members) member.process->signal(SIGKILL);
        });
    }
    job.last_words.cancel();
}

void await_last_words(LocalJob& job, int signal) {
    job.last_words = job.node.loop.every(last_silence / 10, [&job, signal, began = monotonic_now()] {
        const bool all_have_failed =
            std::ranges::all_of(job.members, [](const auto& entry) { return entry.second.has_failed; });
        const Time silent = std::max(began, job.streams.last_output()) + last_silence;
        if (all_have_failed || monotonic_now() >= std::min(began + 5 * last_silence, silent)) end_members(job, signal);
    });
}

}  // namespace

void shut_down(LocalJob& job, const CloseJob& close) {
    job.starts.clear();
    job.couplings.report_exchanges();
    const bool was_closing = std::exchange(job.is_closing, true);
    for (auto& [id, member] : job.members) {
        if (close.relaunches && !was_closing) member.was_closed = !is_dying(member.process->pid());
        if (member.is_newcomer) member.process->signal(SIGKILL);  // It has nothing to save.
    }
    const bool awaits = close.awaits_last_words && !was_closing && !job.has_named_cause;
    awaits ? await_last_words(job, close.signal) : end_members(job, close.signal);
    finish_if_empty(job);
}

void finish_if_empty(LocalJob& job) {
    if (!job.is_closing || !job.members.empty()) return;
    job.reporter.flush();
    job.mode->close();
    job.closing = job.node.loop.after(Duration::zero(), job.on_closed);
}

io::Watch watch_for_stopped_ranks(LocalJob& job) {
    return job.node.loop.every(job.spec.stopped_timeout / polls_per_timeout, [&job] {
        if (job.is_closing) return;
        const ProcessTable table;
        const auto is_suspended = [&table](int pid) { return table.is_suspended(pid); };
        for (auto& [id, member] : job.members) {
            const bool is_stopped = std::ranges::any_of(table.family(member.process->pid()), is_suspended);
            member.polls_stopped = is_stopped ? member.polls_stopped + 1 : 0;
            if (member.polls_stopped <= polls_per_timeout || member.has_failed) continue;
            const std::string time = format_duration(job.spec.stopped_timeout);
            job.fail(id, 1, fmt::format("has been stopped by a signal for {} (--stopped-timeout)", time), true);
            // Nobody else would end a leaver soon.
            member.process->signal(SIGKILL);
        }
    });
}

}  // namespace ductile::agent
