// The activations that start plain processes. These take no part in a resize, so the agent gives the coordinator the
// answers that ranks would: a newcomer is ready at once, and its process starts at the Release that
// follows the commit.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"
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

void LocalJob::start_plain(const StartMembers& start) {
    std::string error;
    try {
        if (start.role == Role::founder) {
            stage_map(epoch_, start.seats);
            map_.publish();
        }
    } catch (const Error& failure) {
        error = failure.what();
    }
    for (const Seat& seat : start.seats) {
        if (!is_here(seat)) continue;
        if (error.empty() && start.role != Role::founder && (seat.index || restarts())) {
            error = obstacle_to(spec_.groups.at(seat.group), environment_);
            if (error.empty()) error = files_.obstacle_to_start(seat.group);
        }
        if (!error.empty()) {
            node_.send(MemberExited{.job = id_, .member = seat.member, .status = 127, .start_error = error});
            continue;
        }
        plain_.idle.insert(seat.member);
        if (start.role == Role::founder) continue;
        node_.send(MemberReached{.job = id_, .member = seat.member, .milestone = Milestone::ready});
    }
    if (start.role == Role::founder && error.empty()) run_plain(start.seats, Role::founder);
}

/// Makes this node's processes those of `seats`, which are all of the job's.
void LocalJob::run_plain(const Seats& seats, Role role) {
    const auto here =
        static_cast<int>(std::ranges::count_if(seats, [this](const Seat& seat) { return is_here(seat); }));
    plain_.count =
        static_cast<int>(std::ranges::count_if(seats, [](const Seat& seat) { return seat.index.has_value(); }));
    plain_.slots_each = threads() * (spec_.activation == Activation::multi ? 1 : here);

    std::vector<Binder::Process> processes;
    for (const Seat& seat : seats) {
        if (is_here(seat) && seat.index && (plain_.idle.contains(seat.member) || members_.contains(seat.member))) {
            processes.emplace_back(id_, seat.member);
        }
    }
    MembersRunning running{id_, epoch_};
    bool is_bound = false;
    for (const Seat& seat : seats) {
        if (!is_here(seat)) continue;
        if (seat.index && plain_.idle.erase(seat.member) == 1) {
            Member& member = members_[seat.member];
            member.seat = seat;
            member.role = role;
            member.rank = *seat.index;
        }
        Member* member = find(seat.member);
        try {
            if (member != nullptr && !std::exchange(is_bound, true)) {
                node_.binder().add(processes, spec_.binding == Binding::core, plain_.slots_each);
            }
            if (member != nullptr && !member->process) launch(*member, nullptr);
            running.members.push_back({seat.member});
        } catch (const io::StartError& error) {
            end_member(seat.member, {.status = error.status, .start_error = error.what()});
        } catch (const Error& error) {
            end_member(seat.member, {.status = 126, .start_error = error.what()});
        }
    }
    node_.send(running);
}

void LocalJob::hold_plain(const Hold& hold) {
    Held held{.job = id_, .round = link::Round::of_resize(hold.round)};
    try {
        stage_map(hold.epoch, hold.after);
    } catch (const Error& error) {
        held.error = error.what();
    }
    plain_.hold = hold;
    node_.send(held);
}

void LocalJob::commit_plain(int round) {
    if (!plain_.hold || plain_.hold->round != round || is_closing_) return;
    const Hold& hold = *plain_.hold;
    epoch_ = hold.epoch;
    publish_map();

    std::set<MemberId> leavers;
    for (const Seat& seat : hold.before) {
        if (is_here(seat)) leavers.insert(seat.member);
    }
    for (const Seat& seat : hold.after) leavers.erase(seat.member);
    std::erase_if(plain_.warned, [this](const auto& warned) { return !members_.contains(warned.first); });
    for (const MemberId id : leavers) {
        node_.send(MemberReached{.job = id_, .member = id, .milestone = Milestone::left});
        if (Member* member = find(id)) warn(*member);
        end_idle(id);
    }
}

void LocalJob::release_plain(int round) {
    if (!plain_.hold || plain_.hold->round != round || is_closing_) return;
    const Hold hold = *std::exchange(plain_.hold, std::nullopt);
    const bool is_committed = epoch_ == hold.epoch;
    if (is_committed) run_plain(hold.after, Role::newcomer);
}

void LocalJob::warn(Member& leaver) {
    leaver.has_left = true;
    release_core(leaver.seat);
    leaver.process->signal(spec_.warning_signal);
    leaver.process->signal(SIGCONT);
    const MemberId id = leaver.seat.member;
    plain_.warned[id] = node_.loop().after(spec_.warning_time, [this, id] { handle(KillMember{id_, id}); });
}

void LocalJob::end_idle(MemberId id) {
    if (plain_.idle.erase(id) == 1) node_.send(MemberExited{.job = id_, .member = id});
}

}  // namespace ductile::agent
