#include "cli/run/resuming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/console.hpp"
#include "snapshot/arguments.hpp"
#include "snapshot/store.hpp"
#include "view/wording.hpp"

namespace ductile::cli {
namespace {

using snapshot::Manifest;

template <class Groups>
std::string sorted_names(const Groups& groups) {
    std::vector<std::string> names;
    names.reserve(groups.size());
    for (const auto& group : groups) names.push_back(group.name);
    std::ranges::sort(names);
    return join(names, ", ");
}

/// Snapshots of 0.1.0 have only each command, with spaces between its words. The program ends at the first of them,
/// unless its path has spaces too and so is known by its slashes or by being the same.
bool fits_spaced_command(std::string_view earlier, const std::vector<std::string>& command) {
    std::string arguments;
    for (size_t at = 1; at < command.size(); ++at) arguments += ' ' + command[at];
    if (!earlier.ends_with(arguments)) return false;
    const std::string_view program = earlier.substr(0, earlier.size() - arguments.size());
    const std::string_view name = split(command.front(), '/').back();
    return program.find(' ') == std::string_view::npos || program == command.front() ||
           program.ends_with('/' + std::string(name));
}

std::string_view section_of(std::string_view commands, size_t index, size_t count) {
    constexpr std::string_view separator = " : ";
    for (size_t at = 0; at < index; ++at) {
        commands.remove_prefix(std::min(commands.find(separator) + separator.size(), commands.size()));
    }
    return index + 1 == count ? commands : commands.substr(0, commands.find(separator));
}

/// Both lists of the first group whose arguments are not those of the earlier run; empty if there is none.
std::string other_arguments(const JobSpec& spec, const std::vector<snapshot::StoredGroup>& groups,
                            const snapshot::Notes& notes) {
    const auto or_none = [](const std::string& text) { return text.empty() ? "(none)" : view::printable(text); };
    for (size_t index = 0; index < groups.size(); ++index) {
        const GroupSpec& group = groups.size() == 1
                                     ? spec.groups.front()
                                     : *std::ranges::find(spec.groups, groups[index].name, &GroupSpec::name);
        const std::string whose = groups.size() == 1 ? "" : " of the group " + group.name;
        const std::string now = snapshot::quote_arguments(group.command);
        if (const auto exact = notes.find(snapshot::arguments_key(index)); exact != notes.end()) {
            if (exact->second == now) continue;
            return fmt::format("the arguments{} were {}, and are now {}", whose, or_none(exact->second), or_none(now));
        }
        if (!notes.contains("command")) continue;
        const std::string earlier(section_of(notes.at("command"), index, groups.size()));
        if (fits_spaced_command(earlier, group.command)) continue;
        return fmt::format("the command{} was {}, and the arguments are now {}", whose, or_none(earlier), or_none(now));
    }
    return "";
}

void require_groups(const JobSpec& spec, const std::vector<snapshot::StoredGroup>& groups) {
    if (groups.size() == 1 && spec.groups.size() == 1) return;
    if (sorted_names(groups) == sorted_names(spec.groups)) return;
    throw InputError(fmt::format("cannot resume {}: it has the groups {}, and the job has {}; name them with --group",
                                 spec.resume->folder, sorted_names(groups), sorted_names(spec.groups)));
}

/// Nothing where the folder's run is unfinished, or is to go on with other arguments.
std::optional<snapshot::Finish> finish_of(const JobSpec& spec) {
    const std::string& folder = spec.resume->folder;
    std::optional<snapshot::Finish> finish = snapshot::read_finish(folder);
    if (!finish) return std::nullopt;
    require_groups(spec, finish->groups);
    const std::string difference = other_arguments(spec, finish->groups, finish->notes);
    if (difference.empty()) return finish;
    if (spec.allows_changes) return std::nullopt;
    throw InputError(
        fmt::format("cannot resume {}: its run has finished, and {}; start anew in another folder, or pass "
                    "--allow-changes to go on from its last snapshot",
                    folder, difference));
}

Manifest take_snapshot(JobSpec& spec) {
    Resumption& resume = *spec.resume;
    Manifest manifest = snapshot::read_manifest(resume.folder);
    // Each goes on counting from these.
    constexpr int largest = 1 << 30;
    if (std::min({manifest.number - 1, manifest.epoch, manifest.next_member}) < 0 ||
        std::max({manifest.number, manifest.epoch, manifest.next_member}) > largest) {
        throw InputError(fmt::format("the snapshot in {} is corrupt: its numbers are out of range", resume.folder));
    }
    resume.mark = {manifest.number, manifest.epoch, manifest.call, manifest.time};
    std::tie(resume.mark.input_prologue, resume.mark.input_position) = snapshot::noted_input(manifest.notes);
    if (manifest.notes.contains("files")) resume.files = manifest.notes.at("files");
    resume.next_member = manifest.next_member;
    require_groups(spec, manifest.groups);
    const std::string difference = other_arguments(spec, manifest.groups, manifest.notes);
    if (difference.empty() || spec.allows_changes) return manifest;
    throw InputError(
        fmt::format("cannot resume {}: {}; pass --allow-changes to go on with these", resume.folder, difference));
}

/// Another run may have put its own snapshot there meanwhile.
bool is_still_resumed_folder(const JobSpec& spec) {
    if (!snapshot::holds_snapshot(spec.resume->folder)) return false;
    const Manifest manifest = snapshot::read_manifest(spec.resume->folder);
    return manifest.job == spec.name ||
           (manifest.number == spec.resume->mark.number && manifest.time == spec.resume->mark.time);
}

}  // namespace

void fit_to_snapshot(JobSpec& spec) {
    if (!finish_of(spec)) take_snapshot(spec);
}

bool confirm_resumption(JobSpec& spec) {
    const std::string& folder = spec.resume->folder;
    if (const auto finish = finish_of(spec)) {
        tell(fmt::format("the run of {} in {} finished on {}, and is not run again; to repeat it, remove {}",
                         view::printable(finish->job), folder, local_time(finish->when),
                         snapshot::finish_path(folder)));
        return false;
    }
    const Manifest manifest = take_snapshot(spec);
    tell(fmt::format("{} resumes from snapshot {} of {} in {}: epoch {}, after {}, written {}", spec.name,
                     manifest.number, view::printable(manifest.job), folder, manifest.epoch,
                     format_duration(manifest.time), local_time(manifest.written)));
    return true;
}

void forget_finish(const JobSpec& spec) {
    if (!spec.snapshot_dir.empty()) snapshot::remove_finish(spec.snapshot_dir);
}

void record_finish(const JobSpec& spec) {
    snapshot::Finish finish{.job = spec.name, .when = std::time(nullptr)};
    for (const GroupSpec& group : spec.groups) {
        finish.notes[snapshot::arguments_key(finish.groups.size())] = snapshot::quote_arguments(group.command);
        finish.groups.push_back({.name = group.name});
    }
    try {
        if (!spec.snapshot_dir.empty()) snapshot::write_finish(spec.snapshot_dir, finish);
        if (spec.resume && spec.resume->folder != spec.snapshot_dir && is_still_resumed_folder(spec)) {
            snapshot::write_finish(spec.resume->folder, finish);
        }
    } catch (const Error& error) {
        tell(fmt::format("{} has finished, but --resume will not know that: {}", spec.name, error.what()));
    }
}

}  // namespace ductile::cli
