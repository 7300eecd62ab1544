#include "agent/job/modes/passive_mode.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <filesystem>

#include "base/text.hpp"

namespace ductile::agent {
namespace {

/// A start that fails after the commit ends the job, so the usual causes are looked for before it.
std::string obstacle_to(const GroupSpec& group, const Variables& inherited) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (!group.directory.empty() && !fs::is_directory(group.directory, ignored)) {
        return fmt::format("there is no directory {}", group.directory);
    }
    const std::string& program = group.command.front();
    const Variables& variables = group.environment.contains("PATH") ? group.environment : inherited;
    std::string folders;
    if (program.find('/') == std::string::npos) {
        folders = variables.contains("PATH") ? variables.at("PATH") : "/usr/local/bin:/bin:/usr/bin";
    }
    for (const std::string_view folder : split(folders, ':')) {
        const fs::path path = fs::path(group.directory) / folder / program;
        if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return "";
    }
    return fmt::format("there is no program {} that can be run", program);
}

}  // namespace

void PassiveMode::enrol(const StartMembers& start, bool has_process(const Seat&)) {
    std::string error;
    for (const Seat& seat : start.seats) {
        if (!job_.is_here(seat)) continue;
        if (error.empty() && has_process(seat)) {
            error = obstacle_to(job_.spec.groups.at(seat.group), job_.environment);
            if (error.empty()) error = job_.files.obstacle_to_start(seat.group);
        }
        if (!error.empty()) {
            job_.node.send(MemberExited{.job = job_.id, .member = seat.member, .status = 127, .start_error = error});
            continue;
        }
        idle_.insert(seat.member);
        job_.node.send(MemberReached{.job = job_.id, .member = seat.member, .milestone = Milestone::ready});
    }
}

void PassiveMode::end_idle(MemberId member) {
    if (idle_.erase(member) == 1 && !job_.is_closing) job_.node.send(MemberExited{.job = job_.id, .member = member});
}

}  // namespace ductile::agent
