#include "cli/options/run_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/options/job_options.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/options/pool_options.hpp"
#include "cli/options/restart_options.hpp"

namespace ductile::cli {
namespace {

constexpr const char* group_heading = "For each ':' section";
constexpr const char* pool_heading = "Where it runs, without --pool";
constexpr int max_priority = 1'000'000;

constexpr const char* footer =
    R"(SIZES is 4, 2..8, 2.. or 1,4,9,16. One number means that size. With more, the job starts as large as it can,
grows when slots come free, and shrinks when they are reclaimed. T is 500ms, 30s, 5m or 2h.
The exit status is the job's.

Examples:
  ductile run --name heat -n 4 --hosts localhost:8 ./heat
  ductile run --hostfile hosts --group ocean -n 2..6 ./ocean : --group air -n 2 ./air
  ductile run -n 2..16 --recipe gromacs gmx_mpi mdrun -deffnm md
  ductile run --file job.jsdl --dry-run)";

void add_group_options(CommandLine& line, GroupSpec& group) {
    line.heading(group_heading);
    line.option("-n", "SIZES", "The wanted numbers of ranks (default 1.., as many as there are slots)",
                [&group](const std::string& text) { group.sizes = SizeSet::parse(text); });
    line.option("--allow", "SIZES", "The only sizes that any resize may give it",
                [&group](const std::string& text) { group.allowed = SizeSet::parse(text); });
    line.text("--group", "NAME", "Its name (default the program's)", group.name);
    line.text("--directory", "DIR", "Its working directory (default this one)", group.directory);
    line.repeatable("--restart-arg", "ARG", "Under --mode restart, is added to its arguments from the second start on",
                    [&group](const std::string& text) { group.restart_arguments.push_back(text); });
}

void add_job_options(CommandLine& line, RunOptions& options) {
    JobSpec& spec = options.spec;
    line.text("--name", "NAME", "By which other commands know the job (default the program's)", spec.name);
    line.text("--pool", "NAME", "Run in this pool and not in a private one", options.pool);
    line.flag("--detach", "Return once the job runs; see `ductile logs` and `ductile wait`", options.detaches);
    line.flag("--oversubscribe", "Allow more ranks than slots", spec.oversubscribe);
    line.number("--priority", "Among the jobs of a pool; higher first (default 0)", spec.priority, -max_priority,
                max_priority);
    line.choice("--grow", "Whether to keep slots that gave no speed-up (default always)", spec.growth);
    line.choice("--mode", "How ranks cross to the next epoch (default in-place)", spec.mode);
    line.flag("--strict", "An MPI handle that outlives its epoch is an error", spec.strict);
    line.flag("--allow-changes", "Go on with changed programs or inputs, and resume with other arguments",
              spec.allows_changes);
    line.duration("--resize-timeout", "For each step of a resize", spec.resize_timeout);
    line.duration("--queue-timeout", "For slots to be had", spec.queue_timeout);
    line.repeatable("--tag-output", "", "Start each line of output with [RANK]",
                    [&options](const std::string& /*none*/) { options.foreground.output.prefix = rank_prefix; });
    line.flag("-q,--quiet", "Print no line for each resize", options.foreground.quiet);
}

std::vector<Arguments> split_sections(const Arguments& arguments) {
    std::vector<Arguments> sections(1);
    for (const std::string& word : arguments) {
        if (word == ":") {
            sections.emplace_back();
        } else {
            sections.back().push_back(word == "\\:" ? ":" : word);
        }
    }
    return sections;
}

void name_groups(std::vector<GroupSpec>& groups) {
    const auto holders = [&groups](const std::string& name) {
        return std::count_if(groups.begin(), groups.end(), [&](const GroupSpec& group) { return group.name == name; });
    };
    for (GroupSpec& group : groups) {
        if (group.name.empty()) {
            const std::string stem = name_after(group.command.front());
            std::string name = stem;
            for (int number = 2; holders(name) > 0; ++number) name = fmt::format("{}-{}", stem, number);
            group.name = name;
        }
        check_name(group.name, "group");
        if (holders(group.name) > 1) throw InputError(fmt::format("two groups are named {}", group.name));
    }
}

}  // namespace

void settle_names(JobSpec& spec) {
    name_groups(spec.groups);
    if (spec.name.empty()) return;
    check_name(spec.name, "job");
    if (spec.given_name.empty()) spec.given_name = spec.name;
    spec.name = name_of_task(spec.name);
}

RunOptions parse_run_options(const Arguments& arguments) {
    CommandLine line(
        "ductile run", "[OPTIONS] PROGRAM [ARG...] [: [OPTIONS] PROGRAM [ARG...]]...",
        "Runs an MPI job, in the foreground unless it is detached. Other commands can resize it meanwhile.", footer);
    return parse_run_options(arguments, line);
}

RunOptions parse_run_options(const Arguments& arguments, CommandLine& line, const daemon::CoordinatorOptions& pool) {
    RunParser parser(line);
    parser.options().private_pool = pool;
    for (const Arguments& section : split_sections(arguments)) {
        parser.end_section(line.parse_until_program(section, false));
    }
    return parser.finish();
}

RunParser::RunParser(CommandLine& line) : line_(line) {
    add_job_options(line, options_);
    add_shape_options(line, options_.spec);
    add_placement_options(line, options_.spec);
    add_snapshot_options(line, options_);
    add_restart_options(line, options_.spec);
    add_group_options(line, group_);
    line.heading(pool_heading);
    add_pool_options(line, options_.private_pool);
    file_ = std::make_unique<JobFile>(line, group_, group_heading, pool_heading);
}

void RunParser::end_section(Arguments command) {
    group_.command = std::move(command);
    group_.directory = absolute_path(group_.directory);
    options_.spec.groups.push_back(group_);
    file_->note_section();
    group_ = {.directory = "."};
    line_.reopen(group_heading);
}

RunOptions RunParser::finish() {
    file_->complete(options_);
    settle_placement_options(line_, options_);
    for (GroupSpec& section : options_.spec.groups) {
        if (!section.sizes.empty()) continue;
        const daemon::CoordinatorOptions& pool = options_.private_pool;
        if (!pool.queue.scheduler.empty() && !pool.settings.queue.idle_only && !has_largest_size(options_.spec)) {
            line_.refuse("--scheduler needs -n, or the job would ask the queue for slots without end");
        }
        section.sizes = SizeSet::any();
    }
    resolve_shape(options_.spec);
    settle_names(options_.spec);
    settle_restart_options(line_, options_.spec);
    settle_snapshot_options(line_, options_);
    if (const auto given = line_.given_under(pool_heading); !given.empty() && !options_.pool.empty()) {
        throw InputError(
            fmt::format("{} does not go with --pool: the pool {} has its nodes and settings from "
                        "`ductile pool start` and `ductile node add`",
                        given.front().name, options_.pool));
    }
    check_queue_options(line_, pool_heading, options_.private_pool);
    return std::move(options_);
}

}  // namespace ductile::cli
