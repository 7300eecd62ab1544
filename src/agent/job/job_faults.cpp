// What an agent does about faults, beside reporting that a process has ended.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "agent/job/local_job.hpp"
#include "agent/process/process_table.hpp"

namespace ductile::agent {
namespace {

/// Polls are counted, and not time, so a node that was suspended as a whole holds nothing against its ranks.
constexpr int polls_per_timeout = 4;

}  // namespace

void LocalJob::watch_for_stopped_ranks() {
    stopped_rank_polling_ = node_.loop().every(spec_.stopped_timeout / polls_per_timeout, [this] {
        if (is_closing_) return;
        const ProcessTable table;
        const auto is_suspended = [&table](int pid) { return table.is_suspended(pid); };
        for (auto& [id, member] : members_) {
            const bool is_stopped = std::ranges::any_of(table.family(member.process->pid()), is_suspended);
            member.polls_stopped = is_stopped ? member.polls_stopped + 1 : 0;
            if (member.polls_stopped <= polls_per_timeout || std::exchange(member.has_failed, true)) continue;
            node_.send(MemberFailed{.job = id_,
                                    .member = id,
                                    .cause = fmt::format("has been stopped by a signal for {} (--stopped-timeout)",
                                                         format_duration(spec_.stopped_timeout)),
                                    .is_fault = true});
            // Nobody else would end a leaver soon.
            member.process->signal(SIGKILL);
        }
    });
}

}  // namespace ductile::agent
