#include "cli/options/job_file.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/options/pool_options.hpp"
#include "cli/options/run_options.hpp"
#include "io/descriptors.hpp"
#include "jobfile/memory.hpp"
#include "jobfile/overrides.hpp"
#include "jobfile/values.hpp"

namespace ductile::cli {
namespace {

using jobfile::Description;
using jobfile::Setting;
using jobfile::Settings;

bool is_about_file(std::string_view option) { return is_one_of(option, {"--file", "--dry-run", "--json", "--jsdl"}); }

std::string variable_or(const char* name, const char* fallback) {
    return variable(name).value_or("").empty() ? fallback : *variable(name);
}

jobfile::Surroundings surroundings() {
    const passwd* const account = ::getpwuid(::geteuid());
    const group* const team = ::getgrgid(::getegid());
    return {.directory = absolute_path("."),
            .home = variable_or("HOME", account == nullptr ? "/" : account->pw_dir),
            .temporary_directory = variable_or("TMPDIR", "/tmp"),
            .user = account == nullptr ? "" : account->pw_name,
            .group = team == nullptr ? "" : team->gr_name};
}

Settings to_settings(const std::vector<CommandLine::Given>& given) {
    Settings settings;
    for (const auto& [name, value] : given) settings.push_back({name, value});
    return settings;
}

Settings job_settings(const CommandLine& line) {
    Settings settings = to_settings(line.given());
    std::erase_if(settings, [](const Setting& setting) {
        return jobfile::is_group_option(setting.option) || is_about_file(setting.option);
    });
    return settings;
}

/// Adds to a contradiction where the file gives its numbers.
JobSpec with_resolved_shape(JobSpec spec, const Description& file) {
    try {
        resolve_shape(spec);
        return spec;
    } catch (const InputError& error) {
        std::vector<std::string> sources;
        const auto add = [&sources](const Settings& settings) {
            for (const Setting& setting : settings) {
                if (setting.origin.empty() || !jobfile::is_count_option(setting.option)) continue;
                sources.push_back(
                    fmt::format("{} (line {}, column {})", setting.origin, setting.place.line, setting.place.column));
            }
        };
        add(file.programs.front().settings);
        add(file.settings);
        if (sources.empty()) jobfile::refuse(file.programs.front().place, error.what());
        throw InputError(fmt::format("{}; see {}", error.what(), join(sources, ", ")));
    }
}

std::vector<std::string> warnings_of(const std::string& path, const Description& file) {
    constexpr size_t most = 50;
    std::vector<std::string> warnings;
    for (const std::string& warning : file.warnings) {
        if (warnings.size() == most) {
            warnings.push_back(fmt::format("{}: and {} more", path, file.warnings.size() - most));
            break;
        }
        warnings.push_back(fmt::format("{}: {}", path, warning));
    }
    return warnings;
}

}  // namespace

JobFile::JobFile(CommandLine& line, GroupSpec& group, std::string group_heading, std::string pool_heading)
    : line_(line), group_(group), group_heading_(std::move(group_heading)), pool_heading_(std::move(pool_heading)) {
    line.heading("Job files");
    line.text("--file", "FILE", "The job, in JSDL or RSL; flags and a PROGRAM override what it says", path_);
    line.flag("--dry-run", "Print the job as it was understood, and start nothing", is_dry_run_);
    line.flag("--json", "With --dry-run: as JSON", as_json_);
    line.flag("--jsdl", "With --dry-run: as JSDL, which --file reads back", as_jsdl_);
}

void JobFile::note_section() {
    programs_.push_back(
        {.command = group_.command, .is_on_path = true, .settings = to_settings(line_.given_under(group_heading_))});
}

void JobFile::complete(RunOptions& options) {
    Description& job = options.description;
    if (!path_.empty()) {
        const std::string text = io::read_input_file(path_, jobfile::max_file_bytes);
        try {
            Description file = jobfile::read_description(text, path_, surroundings());
            merge(file, options);
            job.settings = jobfile::take_submit_arguments(file, options.private_pool.queue.scheduler);
            job.files = file.files;
            job.is_dry_run = file.is_dry_run;
            job.warnings = warnings_of(path_, file);
        } catch (const InputError& error) {
            throw InputError(fmt::format("{}: {}", path_, error.what()));
        }
    }
    for (const GroupSpec& group : options.spec.groups) {
        if (group.command.empty()) line_.refuse("no program is given");
    }
    // The file's queue and project come first, since a scheduler lets a later argument win.
    std::vector<std::string>& arguments = options.private_pool.queue.submit_arguments;
    for (auto setting = job.settings.rbegin(); setting != job.settings.rend(); ++setting) {
        arguments.insert(arguments.begin(), setting->value);
    }
    std::ranges::move(job_settings(line_), std::back_inserter(job.settings));
    job.programs = programs_;
    options.dry_run = choose_dry_run(job.is_dry_run);
}

void JobFile::merge(Description& file, RunOptions& options) {
    drop_overridden(file);
    for (const Setting& setting : file.settings) {
        if (!jobfile::is_memory_option(setting.option)) apply(setting);
    }
    for (size_t index = 0; index < file.programs.size(); ++index)
        merge_program(file.programs[index], index, options.spec);
    jobfile::share_total_memory(file, with_resolved_shape(options.spec, file));
    for (const Setting& setting : file.settings) {
        if (jobfile::is_memory_option(setting.option)) apply(setting);
    }
    with_resolved_shape(options.spec, file);  // The two kinds of memory may contradict each other.
}

void JobFile::drop_overridden(Description& file) const {
    const Settings flags = job_settings(line_);
    const Setting* const scheduler = jobfile::find(flags, "--scheduler");
    const Setting* const earlier = jobfile::find(file.settings, "--scheduler");
    const bool changes_scheduler = scheduler != nullptr && earlier != nullptr && scheduler->value != earlier->value;
    const bool has_pool = jobfile::find(flags, "--pool") != nullptr;
    const bool has_own_pool = !line_.given_under(pool_heading_).empty();
    std::erase_if(file.settings, [&](const Setting& setting) {
        if (has_pool && line_.heading_of(setting.option) == pool_heading_) {
            file.warn(setting.place,
                      fmt::format("{} {} is left to the pool", setting.option, jobfile::excerpt(setting.value)));
            return true;
        }
        return (has_own_pool && setting.option == "--pool") || (changes_scheduler && is_queue_option(setting.option));
    });
    jobfile::drop_overridden(file, flags, programs_);
}

void JobFile::merge_program(const jobfile::Program& program, size_t index, JobSpec& spec) {
    if (index == programs_.size()) {
        programs_.emplace_back();
        spec.groups.push_back({.directory = "."});
    }
    jobfile::Program& merged = programs_[index];
    if (merged.command.empty()) {
        if (program.command.front().empty()) {
            jobfile::refuse(program.place, "no executable is named; add one, or give PROGRAM on the command line");
        }
        merged.command = program.command;
        merged.is_on_path = program.is_on_path;
    } else if (merged.command.size() == 1) {
        merged.command.insert(merged.command.end(), program.command.begin() + 1, program.command.end());
    }
    merged.environment = program.environment;

    group_ = spec.groups[index];
    line_.reopen(group_heading_);
    for (const Setting& setting : program.settings) {
        apply(setting);
        merged.settings.push_back(setting);
    }
    group_.command = merged.command;
    group_.environment = merged.environment;
    group_.directory = absolute_path(group_.directory);
    spec.groups[index] = group_;
}

void JobFile::apply(const Setting& setting) {
    try {
        if (is_about_file(setting.option)) throw InputError(setting.option + " is for the command line only");
        line_.give(setting.option, setting.value);
    } catch (const InputError& error) {
        jobfile::refuse(setting.place, fmt::format("{}: {}", setting.origin, error.what()));
    }
}

DryRun JobFile::choose_dry_run(bool file_asks) const {
    if (as_json_ && as_jsdl_) line_.refuse("give either --json or --jsdl");
    if (!is_dry_run_ && !file_asks) {
        if (as_json_ || as_jsdl_)
            line_.refuse(fmt::format("{} goes only with --dry-run", as_json_ ? "--json" : "--jsdl"));
        return DryRun::no;
    }
    if (as_json_) return DryRun::json;
    return as_jsdl_ ? DryRun::jsdl : DryRun::text;
}

}  // namespace ductile::cli
