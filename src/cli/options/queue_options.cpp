#include "cli/options/queue_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "model/host_list.hpp"

namespace ductile::cli {
namespace {

struct QueueOption {
    std::string_view name;
    std::string_view scheduler;  ///< The only one that it goes with; empty for any.
};
constexpr std::array<QueueOption, 12> queue_options{{{"--scheduler"},
                                                     {"--submit-arg"},
                                                     {"--helper-slots"},
                                                     {"--helper-time"},
                                                     {"--helper-pe", "gridengine"},
                                                     {"--idle-only"},
                                                     {"--keep-allocation"},
                                                     {"--poll-interval"},
                                                     {"--scheduler-timeout"},
                                                     {"--submit-command", "custom"},
                                                     {"--query-command", "custom"},
                                                     {"--cancel-command", "custom"}}};

}  // namespace

void add_queue_options(CommandLine& line, daemon::CoordinatorOptions& options) {
    batch::QueueOptions& queue = options.queue;
    core::QueueSettings& settings = options.settings.queue;
    line.choice("--scheduler", batch::scheduler_names(), "Get further nodes through this batch queue",
                [&queue](size_t index) { queue.scheduler = batch::scheduler_names().at(index); });
    line.repeatable("--submit-arg", "ARG", "One more argument of its submit command: --submit-arg=--partition=short",
                    [&queue](const std::string& argument) { queue.submit_arguments.push_back(argument); });
    line.number("--helper-slots", "The most slots of one helper job (default a node of this allocation, or 1)",
                settings.helper_slots, 1, max_slots_per_host);
    line.option("--helper-time", "T", "A helper job's time limit (default what this batch job has left, or 1h)",
                [&settings](const std::string& text) {
                    settings.helper_time = parse_duration(text);
                    if (settings.helper_time < std::chrono::seconds(5)) throw InputError("it must be at least 5s");
                });
    line.text("--helper-pe", "NAME", "Grid Engine's parallel environment for slots on one host (default smp)",
              queue.parallel_environment);
    line.flag("--idle-only", "Above the minimum, take only idle slots, and yield them to waiting jobs",
              settings.idle_only);
    line.flag("--keep-allocation", "Give back no node of this batch job", settings.keep_allocation);
    line.duration("--poll-interval", "Between two looks at the batch queue", settings.poll_interval);
    line.duration("--scheduler-timeout", "For each command of the scheduler", options.scheduler_timeout);
    line.text("--submit-command", "COMMAND", "For --scheduler custom: starts a helper job", queue.submit_command);
    line.text("--query-command", "COMMAND", "For --scheduler custom: prints their states", queue.query_command);
    line.text("--cancel-command", "COMMAND", "For --scheduler custom: ends them", queue.cancel_command);
}

bool is_queue_option(std::string_view name) { return std::ranges::count(queue_options, name, &QueueOption::name) > 0; }

void check_queue_options(const CommandLine& line, const std::string& heading,
                         const daemon::CoordinatorOptions& options) {
    const std::string& scheduler = options.queue.scheduler;
    for (const auto& [name, value] : line.given_under(heading)) {
        const auto option = std::ranges::find(queue_options, name, &QueueOption::name);
        if (option == queue_options.end()) continue;
        if (!option->scheduler.empty() && option->scheduler != scheduler) {
            line.refuse(fmt::format("{} goes only with --scheduler {}", name, option->scheduler));
        }
        if (scheduler.empty()) line.refuse(fmt::format("{} goes only with --scheduler", name));
    }
}

}  // namespace ductile::cli
