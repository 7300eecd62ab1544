#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/job_names.hpp"
#include "cli/pool_client.hpp"
#include "cli/pool_report.hpp"
#include "eventlog/event_log.hpp"
#include "model/pool_state.hpp"

namespace ductile::cli {
namespace {

struct Observation {
    PoolState state;
    Source source = Source::coordinator;
};

/// Asks the coordinator, since a long-lived pool's log is long. The log stands in for one that cannot answer.
Observation look_at(const io::PoolFolder& pool) {
    Observation seen{.state = {.name = pool.name()}, .source = Source::log_of_exited};
    try {
        if (is_orphaned(pool)) {
            tell(
                fmt::format("the coordinator of {0} has died, and `ductile pool start {0}` takes the pool up; showing "
                            "what its log has",
                            pool.name()));
            seen.source = Source::log_of_unreachable;
        }
        if (pool.is_running()) return {.state = ask_for_state(pool)};
    } catch (const Error& error) {
        // A pool that is just starting or stopping holds its folder without listening.
        if (!poll_until([&pool] { return !pool.is_running(); }, std::chrono::milliseconds(500))) {
            tell(fmt::format("{}; showing what the log of {} has", error.what(), pool.name()));
            seen.source = Source::log_of_unreachable;
        }
    }
    EventLogReader log(pool.events_path());
    while (const auto event = log.next()) seen.state.apply(event->packet);
    return seen;
}

/// The state keeps only the latest jobs that have ended. Adds the last of that name, if the log still has it.
void recall(const io::PoolFolder& pool, const std::string& name, PoolState& state) {
    if (pool.name() == name) return;
    if (std::ranges::any_of(state.jobs, [&](const auto& job) { return job.second.name == name; })) return;
    PoolState past;
    EventLogReader log(pool.events_path());
    while (const auto event = log.next()) {
        past.apply(event->packet);
        const auto ended = event->packet.as<JobEnded>();
        if (ended && past.jobs.at(ended->job).name == name) state.jobs[ended->job] = past.jobs.at(ended->job);
    }
}

int exit_status(const Observation& seen) { return seen.source == Source::log_of_unreachable ? 1 : 0; }

int show_all(bool as_json) {
    PoolList list;
    int status = 0;
    for (const io::PoolFolder& pool : io::PoolFolder::all()) {
        if (!pool.is_running() && !is_orphaned(pool)) continue;
        const Observation seen = look_at(pool);
        status |= exit_status(seen);
        if (seen.source != Source::log_of_exited) list.pools.push_back(report_pool(seen.state, seen.source));
    }
    print(as_json ? to_json(list) : format_pools(list));
    return status;
}

int show_one(const std::string& name, bool as_json) {
    const io::PoolFolder pool = find_records(name);
    Observation seen = look_at(pool);
    recall(pool, name, seen.state);
    const auto& jobs = seen.state.jobs;
    const auto job =
        std::find_if(jobs.rbegin(), jobs.rend(), [&](const auto& entry) { return entry.second.name == name; });
    if (job != jobs.rend()) {
        const JobReport report = report_job(seen.state, job->first, seen.source);
        print(as_json ? to_json(report) : format_job(report));
    } else if (pool.name() == name && !seen.state.is_private) {
        const PoolList list{{report_pool(seen.state, seen.source)}};
        print(as_json ? to_json(list) : format_pools(list));
    } else {
        throw_not_in_log(name, pool);
    }
    return exit_status(seen);
}

}  // namespace

int status_command(const Arguments& arguments) {
    bool as_json = false;
    CommandLine line("ductile status", "[OPTIONS] [JOB|POOL]",
                     "Shows all running pools and jobs, or one pool, or one job with its ranks, also after its end.");
    line.flag("--json", "Print JSON", as_json);
    const Arguments words = line.parse(arguments, 0, 1);
    return words.empty() ? show_all(as_json) : show_one(words.front(), as_json);
}

}  // namespace ductile::cli
