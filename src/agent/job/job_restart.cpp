// `--mode restart`: the agent asks the program to stop. It agrees to a resize only when that request can do no harm.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "agent/job/local_job.hpp"
#include "agent/process/process_table.hpp"

namespace ductile::agent {
namespace {

constexpr Duration handler_interval = std::chrono::milliseconds(100);

bool exists(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::string obstacle_to_creating(const std::string& file) {
    if (exists(file)) return fmt::format("the stop file {} exists already", file);
    if (::access(std::filesystem::path(file).parent_path().c_str(), W_OK) == 0) return "";
    return fmt::format("the stop file {} cannot be created: {}", file, std::generic_category().message(errno));
}

bool has_handler(int pid, int signal, const ProcessTable& table) {
    const auto handles = [signal](int one) { return disposition_of(one, signal) == Disposition::handled; };
    return std::ranges::any_of(table.family(pid), handles);
}

/// The signal goes to a rank's whole process group, so a wrapper script has to survive it.
bool would_heed(int pid, int signal, const ProcessTable& table) {
    return disposition_of(pid, signal) != Disposition::fatal && has_handler(pid, signal, table);
}

std::string describe_deafness(const Member& member, int signal, Duration waited, const ProcessTable& table) {
    if (has_handler(member.process->pid(), signal, table)) {
        return fmt::format("SIG{} would kill the wrapper of rank {}; have it start the program with exec",
                           ::sigabbrev_np(signal), member.rank);
    }
    return fmt::format("rank {} has set no handler for SIG{} within {}", member.rank, ::sigabbrev_np(signal),
                       format_duration(waited));
}

}  // namespace

void LocalJob::hold_restart(const Hold& hold) {
    plain_.hold = hold;
    // A program sets its handler some time after it has started. Giving up before the coordinator names the cause.
    const auto answer = [this, deadline = monotonic_now() + spec_.resize_timeout / 2] {
        Held held{.job = id_, .round = link::Round::of_resize(plain_.hold->round)};
        if (!spec_.stop.file.empty() && is_here(plain_.hold->before.front())) {
            held.error = obstacle_to_creating(spec_.stop.file);
        }
        if (spec_.stop.signal != 0 && held.error.empty()) {
            const ProcessTable table;
            const auto deaf = std::ranges::find_if(members_, [&](const auto& member) {
                return !would_heed(member.second.process->pid(), spec_.stop.signal, table);
            });
            if (deaf != members_.end() && monotonic_now() < deadline) return false;
            if (deaf != members_.end()) {
                held.error = describe_deafness(deaf->second, spec_.stop.signal, spec_.resize_timeout / 2, table);
            }
        }
        node_.send(held);
        return true;
    };
    stop_polling_.cancel();
    if (answer()) return;
    stop_polling_ = node_.loop().every(handler_interval, [this, answer] {
        if (answer()) stop_polling_.cancel();
    });
}

void LocalJob::commit_restart(int round) {
    if (!plain_.hold || plain_.hold->round != round || is_closing_) return;
    const Hold hold = *std::exchange(plain_.hold, std::nullopt);
    epoch_ = hold.epoch;
    const MemberId first = hold.before.front().member;
    if (!spec_.stop.file.empty() && find(first) != nullptr) {
        const Descriptor file(::open(spec_.stop.file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        has_stop_file_ = static_cast<bool>(file);
        if (!has_stop_file_) {
            return member_failed(first, 1,
                                 fmt::format("cannot be asked to stop: cannot create {}: {}", spec_.stop.file,
                                             std::generic_category().message(errno)));
        }
    }
    if (spec_.stop.signal != 0) handle(SignalJob{id_, spec_.stop.signal});
}

/// For when a member has ended. A file that is still there after the last one would stop the next start at once.
bool LocalJob::withdraw_stop_file() {
    if (!has_stop_file_) return false;
    const bool was_taken = !exists(spec_.stop.file);
    has_stop_file_ = !was_taken && !members_.empty();
    if (!was_taken && members_.empty()) ::unlink(spec_.stop.file.c_str());
    return was_taken;
}

}  // namespace ductile::agent
