#include "cli/options/restart_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"

namespace ductile::cli {
namespace {

constexpr const char* fault_heading = "Faults";
constexpr const char* restart_heading = "For --mode restart";
constexpr std::array stop_signals{SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
constexpr int most_recoveries = 1000;
/// Ending a stopped rank costs a job with snapshots little, and any other all its work.
constexpr Duration stopped_timeout_with_snapshots = std::chrono::minutes(1);
constexpr Duration shortest_stopped_timeout = std::chrono::milliseconds(100);

bool takes_snapshots(const JobSpec& spec) { return spec.snapshot_every || !spec.snapshot_dir.empty(); }

void settle_fault_options(const CommandLine& line, JobSpec& spec) {
    const auto given = line.given_under(fault_heading);
    if (takes_snapshots(spec) && std::ranges::count(given, "--stopped-timeout", &CommandLine::Given::name) == 0) {
        spec.stopped_timeout = stopped_timeout_with_snapshots;
    }
}

void settle_stop_request(const CommandLine& line, JobSpec& spec) {
    StopRequest& stop = spec.stop;
    if (stop.signal == 0 && stop.file.empty()) line.refuse("--mode restart needs --stop-signal or --stop-file");
    if (stop.file.empty() && !stop.status) {
        line.refuse("--stop-signal needs --stop-status, to tell a program that has stopped from one that has finished");
    }
    if (takes_snapshots(spec) || spec.resume) {
        line.refuse("--mode restart does not go with snapshots, since the program keeps its own restart files");
    }
    if (spec.growth == Growth::if_faster) {
        line.refuse("--mode restart does not go with --grow if-faster, since the program's steps cannot be counted");
    }
    if (stop.file.empty()) return;
    stop.file = std::filesystem::path(spec.groups.front().directory) / stop.file;
    std::error_code ignored;
    if (std::filesystem::exists(std::filesystem::symlink_status(stop.file, ignored))) {
        throw InputError(fmt::format("the stop file {} exists already; remove it, or name another", stop.file));
    }
}

}  // namespace

void add_restart_options(CommandLine& line, JobSpec& spec) {
    line.heading(fault_heading);
    line.number("--max-recoveries", "In a row, without a new snapshot in between (default 3)", spec.max_recoveries, 0,
                most_recoveries);
    line.option("--stopped-timeout", "T", "A rank that is stopped so long is dead (default 1h; with snapshots 1m)",
                [&spec](const std::string& text) {
                    spec.stopped_timeout = parse_duration(text);
                    if (spec.stopped_timeout < shortest_stopped_timeout) throw InputError("it must be at least 100ms");
                });

    line.heading(restart_heading);
    line.choice("--stop-signal", {"TERM", "INT", "HUP", "USR1", "USR2"}, "Ask the program to stop with this signal",
                [&spec](size_t index) { spec.stop.signal = stop_signals.at(index); });
    line.text("--stop-file", "FILE", "Ask it by creating this file in its directory", spec.stop.file);
    line.option("--stop-status", "N", "Its exit status when it has stopped on request (default: it removes the file)",
                [&spec](const std::string& text) { spec.stop.status = parse_number(text, 0, 255); });
}

void settle_restart_options(const CommandLine& line, JobSpec& spec) {
    settle_fault_options(line, spec);
    if (spec.mode == Mode::restart) return settle_stop_request(line, spec);
    if (const auto given = line.given_under(restart_heading); !given.empty()) {
        line.refuse(given.front().name + " needs --mode restart");
    }
    if (std::ranges::any_of(spec.groups, [](const GroupSpec& group) { return !group.restart_arguments.empty(); })) {
        line.refuse("--restart-arg needs --mode restart");
    }
}

}  // namespace ductile::cli
