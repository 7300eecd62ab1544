#include "cli/run/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/console.hpp"
#include "cli/pool_report.hpp"
#include "io/shell.hpp"
#include "jobfile/jsdl.hpp"
#include "jobfile/overrides.hpp"
#include "jobfile/values.hpp"

namespace ductile::cli {
namespace {

bool has_own_field(std::string_view option) {
    return jobfile::is_count_option(option) ||
           jobfile::is_one_of(option, {"--name", "--activation", "--keep-size", "--scheduler", "--memory-per-node",
                                       "--memory-per-process", "--wall-time", "--candidate-hosts", "--exclusive"});
}

UnderstoodJob understand(const RunOptions& options) {
    const JobSpec& spec = options.spec;
    UnderstoodJob job{.name = spec.name.empty() ? name_after(spec.groups.front().command.front()) : spec.name,
                      .activation = spec.activation,
                      .keep_size = spec.keep_size,
                      .tile = spec.tile,
                      .shape = spec.shape,
                      .scheduler = options.private_pool.queue.scheduler,
                      .files = options.description.files};
    for (const GroupSpec& group : spec.groups) {
        job.groups.push_back({group.name, group.command, group.directory, group.sizes, group.allowed, group.environment,
                              group.restart_arguments});
    }
    for (const jobfile::Setting& setting : options.description.settings) {
        if (!has_own_field(setting.option)) job.options.push_back({setting.option, setting.value});
    }
    std::ranges::stable_sort(job.options, {}, &UnderstoodOption::name);
    return job;
}

class Table {
public:
    /// An empty value adds nothing.
    void add(std::string label, std::string value) {
        if (!value.empty()) rows_.push_back({std::move(label), std::move(value)});
    }
    std::string text() const { return format_table(rows_); }

private:
    std::vector<std::vector<std::string>> rows_;
};

/// Quoted as for a shell, which shows where each word ends.
std::string show_words(const std::vector<std::string>& words) { return io::shell_join(words); }
std::string show_path(const std::string& path) { return path.empty() ? "" : show_words({path}); }

std::string show_memory(int64_t bytes) {
    constexpr std::string_view units = "BKMGTP";
    if (bytes == 0) return "";
    size_t unit = 0;
    for (; bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
    return fmt::format("{}{}", bytes, units[unit]);
}

void add_shape(Table& table, const Shape& shape) {
    table.add("cpus", shape.cpus.to_string());
    table.add("nodes", shape.nodes.to_string());
    table.add("cpus per node", shape.cpus_per_node.to_string());
    table.add("processes per node", shape.processes_per_node.to_string());
    if (shape.threads > 0) table.add("threads per process", std::to_string(shape.threads));
    table.add("memory per node", show_memory(shape.memory_per_node));
    table.add("memory per process", show_memory(shape.memory_per_process));
    if (shape.wall_time) table.add("wall time", fmt::format("{} s", to_seconds(*shape.wall_time)));
    table.add("candidate hosts", join(shape.candidate_hosts, ","));
    if (shape.exclusive) table.add("exclusive", "yes");
}

void add_files(Table& table, const jobfile::Files& files) {
    table.add("input", show_path(files.input));
    table.add("output", show_path(files.output));
    table.add("error", show_path(files.error));
    for (const jobfile::Transfer& transfer : files.staging) {
        const std::string file = show_path(transfer.file);
        const std::string how =
            transfer.creation == jobfile::Creation::overwrite ? "" : fmt::format(" ({})", name_of(transfer.creation));
        if (!transfer.source.empty())
            table.add("stage in", fmt::format("{} -> {}{}", show_path(transfer.source), file, how));
        if (transfer.is_executable) table.add("make executable", file);
        if (!transfer.target.empty())
            table.add("stage out", fmt::format("{} -> {}{}", file, show_path(transfer.target), how));
        if (transfer.delete_at_end) table.add("delete at the end", file);
    }
}

std::string to_text(const UnderstoodJob& job) {
    Table table;
    table.add("job", job.name);
    table.add("activation", std::string(name_of(job.activation)));
    if (job.keep_size) table.add("keeps its size", "yes");
    if (job.tile > 1) table.add("tile", std::to_string(job.tile));
    add_shape(table, job.shape);
    table.add("scheduler", job.scheduler);
    for (const auto& [name, value] : job.options) table.add("option", value.empty() ? name : show_words({name, value}));
    add_files(table, job.files);
    for (const UnderstoodGroup& group : job.groups) {
        table.add("group", group.name);
        table.add("  command", show_words(group.command));
        table.add("  restart arguments", show_words(group.restart_arguments));
        table.add("  directory", show_path(group.directory));
        table.add("  sizes", group.sizes.to_string());
        if (group.allowed != SizeSet::any()) table.add("  allowed", group.allowed.to_string());
        for (const auto& [name, value] : group.environment)
            table.add("  environment", fmt::format("{}={}", name, show_words({value})));
    }
    return table.text();
}

}  // namespace

std::string describe_job(const RunOptions& options) {
    if (options.dry_run == DryRun::jsdl) return jobfile::write_jsdl(options.description);
    return options.dry_run == DryRun::json ? to_json(understand(options)) : to_text(understand(options));
}

}  // namespace ductile::cli
