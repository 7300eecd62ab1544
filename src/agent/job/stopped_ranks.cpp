#include "agent/job/stopped_ranks.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <csignal>
#include <utility>

#include "agent/process/process_table.hpp"

namespace ductile::agent {
namespace {

/// Polls are counted, and not time, so a node that was suspended as a whole holds nothing against its ranks.
constexpr int polls_per_timeout = 4;

}  // namespace

io::Watch watch_for_stopped_ranks(JobState& job) {
    return job.node.loop().every(job.spec.stopped_timeout / polls_per_timeout, [&job] {
        if (job.is_closing) return;
        const ProcessTable table;
        const auto is_suspended = [&table](int pid) { return table.is_suspended(pid); };
        for (auto& [id, member] : job.members) {
            const bool is_stopped = std::ranges::any_of(table.family(member.process->pid()), is_suspended);
            member.polls_stopped = is_stopped ? member.polls_stopped + 1 : 0;
            if (member.polls_stopped <= polls_per_timeout || std::exchange(member.has_failed, true)) continue;
            job.node.send(MemberFailed{.job = job.id,
                                       .member = id,
                                       .cause = fmt::format("has been stopped by a signal for {} (--stopped-timeout)",
                                                            format_duration(job.spec.stopped_timeout)),
                                       .is_fault = true});
            // Nobody else would end a leaver soon.
            member.process->signal(SIGKILL);
        }
    });
}

}  // namespace ductile::agent
