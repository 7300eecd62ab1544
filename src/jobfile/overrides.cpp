#include "jobfile/overrides.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "jobfile/memory.hpp"
#include "jobfile/values.hpp"
#include "model/size_set.hpp"

namespace ductile::jobfile {
namespace {

struct Spelling {
    std::string_view scheduler;
    std::string_view queue;
    std::string_view project;
};
constexpr std::array<Spelling, 4> spellings{
    {{"slurm", "--partition", "--account"}, {"gridengine", "-q", "-P"}, {"pbs", "-q", "-A"}, {"lsf", "-q", "-P"}}};

bool has(const Settings& settings, std::string_view option) { return find(settings, option) != nullptr; }

bool has_range(const Settings& flags) {
    return std::ranges::any_of(flags, [](const Setting& flag) {
        return is_one_of(flag.option, {"-n", "--cpus", "--nodes"}) && SizeSet::parse(flag.value).count() > 1;
    });
}

/// What the format would assume of the size, had nobody said anything.
bool is_outdated_default(const Setting& setting, const Settings& flags) {
    if (!setting.origin.empty()) return false;
    const bool has_total = has(flags, "-n") || has(flags, "--cpus");
    if (setting.option == "--keep-size") return has_range(flags);
    if (setting.option == "-n") return has(flags, "--nodes");
    return has_total && is_one_of(setting.option, {"--nodes", "--processes-per-node"});
}

/// One process is the default only as the least. With flags that say what a node holds, the least is one node.
void fit_default_size(Description& file, const Settings& flags) {
    if (!has(flags, "--cpus-per-node") && !has(flags, "--processes-per-node") && !has(flags, "--tile")) return;
    const auto is_default = [](const Setting& setting) { return setting.option == "-n" && setting.origin.empty(); };
    if (std::erase_if(file.programs.front().settings, is_default) > 0) file.settings.push_back({"--nodes", "1"});
}

}  // namespace

bool is_count_option(std::string_view option) {
    return is_one_of(option, {"-n", "--allow", "--cpus", "--nodes", "--cpus-per-node", "--processes-per-node",
                              "--threads-per-process", "--tile"});
}

void drop_overridden(Description& file, const Settings& flags, const std::vector<Program>& sections) {
    Settings all_flags = flags;
    for (const Program& section : sections)
        all_flags.insert(all_flags.end(), section.settings.begin(), section.settings.end());
    // With the file's count of CPUs left in place, `-n 4` would turn 8 processes into 4 of two threads.
    const bool is_one_program = file.programs.size() == 1 && sections.size() == 1;
    std::erase_if(file.settings, [&](const Setting& setting) {
        if (is_one_of(setting.option, {"--hosts", "--hostfile"}))
            return has(flags, "--hosts") || has(flags, "--hostfile");
        return has(flags, setting.option) || is_outdated_default(setting, all_flags) ||
               (setting.option == "--cpus" && has(all_flags, "-n"));
    });
    for (size_t index = 0; index < std::min(file.programs.size(), sections.size()); ++index) {
        std::erase_if(file.programs[index].settings, [&](const Setting& setting) {
            if (has(sections[index].settings, setting.option)) return true;
            return is_one_program && setting.option == "-n" &&
                   (has(flags, "--cpus") || is_outdated_default(setting, flags));
        });
    }
    if (is_one_program) fit_default_size(file, flags);
    if (std::ranges::any_of(flags, is_memory_option, &Setting::option)) file.total_memory.reset();
}

Settings take_submit_arguments(Description& file, const std::string& scheduler) {
    const auto* const spelling = std::ranges::find(spellings, scheduler, &Spelling::scheduler);
    Settings arguments;
    const auto take = [&](std::optional<Setting>& wish, std::string_view Spelling::*flag) {
        const std::optional<Setting> setting = std::exchange(wish, std::nullopt);
        if (!setting || setting->value.empty()) return;
        if (spelling == spellings.end()) {
            return file.warn(
                setting->place,
                fmt::format("{} is ignored {}", setting->origin,
                            scheduler.empty() ? "without --scheduler" : "with " + scheduler + "; use --submit-arg"));
        }
        if (setting->value.starts_with('-') || excerpt(setting->value) != setting->value) {
            Word{setting->value, setting->origin, setting->place}.reject("cannot be a name");
        }
        arguments.push_back({"--submit-arg", std::string(spelling->*flag)});
        arguments.push_back({"--submit-arg", setting->value});
    };
    take(file.queue, &Spelling::queue);
    take(file.project, &Spelling::project);
    return arguments;
}

}  // namespace ductile::jobfile
