#include "agent/job/shutdown.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "agent/process/process_table.hpp"

namespace ductile::agent {
namespace {

/// For a rank to save its work after SIGTERM or SIGINT.
constexpr Duration closing_grace = std::chrono::seconds(2);
/// The ranks of a failed job have said all when they have been silent this long, or at the latest after five times
/// that.
constexpr Duration last_silence = std::chrono::seconds(1);

}  // namespace

void Shutdown::begin(const CloseJob& close, bool has_named_cause) {
    const bool was_closing = std::exchange(job_.is_closing, true);
    for (auto& [id, member] : job_.members) {
        if (close.relaunches && !was_closing) member.was_closed = !is_dying(member.process->pid());
        if (member.is_newcomer) member.process->signal(SIGKILL);  // It has nothing to save.
    }
    const bool awaits = close.awaits_last_words && !was_closing && !has_named_cause;
    awaits ? await_last_words(close.signal) : end_members(close.signal);
}

void Shutdown::await_last_words(int signal) {
    last_words_ = job_.node.loop().every(last_silence / 10, [this, signal, began = monotonic_now()] {
        const bool all_have_failed =
            std::ranges::all_of(job_.members, [](const auto& entry) { return entry.second.has_failed; });
        const Time silent = std::max(began, output_.last_sent()) + last_silence;
        if (all_have_failed || monotonic_now() >= std::min(began + 5 * last_silence, silent)) end_members(signal);
    });
}

void Shutdown::end_members(int signal) {
    for (const auto& [id, member] : job_.members) {
        member.process->signal(signal);
        member.process->signal(SIGCONT);  // One that is stopped would not get to see it.
    }
    if (!closing_) {
        closing_ = job_.node.loop().after(closing_grace, [this] {
            for (const auto& [id, member] : job_.members) member.process->signal(SIGKILL);
        });
    }
    last_words_.cancel();
}

bool Shutdown::finish_if_empty() {
    if (!job_.is_closing || !job_.members.empty()) return false;
    closing_ = job_.node.loop().after(Duration::zero(), on_closed_);
    return true;
}

}  // namespace ductile::agent
