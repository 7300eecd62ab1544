#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "agent/files/launching.hpp"
#include "agent/job/modes/passive_mode.hpp"
#include "agent/job/modes/progress_reader.hpp"
#include "agent/job/modes/recipe_scripts.hpp"
#include "agent/process/process_table.hpp"
#include "base/posix.hpp"
#include "base/signals.hpp"

namespace ductile::agent {
namespace {

constexpr Duration handler_interval = std::chrono::milliseconds(100);

std::string obstacle_to_creating(const std::string& file) {
    if (has_entry(file)) return fmt::format("the stop file {} exists already", file);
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
        return fmt::format("{} would kill the wrapper of rank {}; have it start the program with exec",
                           signal_name(signal), member.rank);
    }
    return fmt::format("rank {} has set no handler for {} within {}", member.rank, signal_name(signal),
                       format_duration(waited));
}

/// `--mode restart`: the agent asks the program to stop. It agrees to a resize only when that request can do no harm.
class RestartMode final : public PassiveMode {
public:
    using PassiveMode::PassiveMode;

    void start(const StartMembers& start) override {
        if (start.role == Role::successor) return enrol(start, [](const Seat& /*seat*/) { return true; });
        if (start.role == Role::trial) return start_ranks(job_, start);
        const Recipe& recipe = job_.spec.recipe;
        if (!recipe.has_scripts()) return start_program(start, {job_.spec.stop.file, recipe.progress_file});
        prepare(start);
    }

    bool finish_fence(const FenceData& fence) override {
        if (!awaited_ || fence.tag != tag_of(*awaited_)) return false;
        const StartMembers start = *std::exchange(awaited_, std::nullopt);
        if (job_.is_closing) return true;
        job_.files.look_again();
        start_program(start, PreparedStart::parse(fence.data, job_.spec.groups.front().directory));
        return true;
    }

    void inspect(Inspection& inspection, const ProcessTable& table) override {
        if (script_) inspection.members.push_back(script_->locate(table));
    }

    void overhear(const Member& member, std::string_view output) override {
        if (progress_ && member.rank == 0 && member.role == Role::founder) progress_->overhear(output);
    }

    void close() override { script_.reset(); }

    void hold(const PlannedResize& resize) override {
        held_ = resize;
        // A program sets its handler some time after it has started. Giving up before the coordinator names the cause.
        const auto answer = [this, deadline = monotonic_now() + job_.spec.resize_timeout / 2] {
            Held held{.job = job_.id, .round = link::Round::of_resize(held_->round)};
            if (!prepared_.stop_file.empty() && job_.is_here(held_->before->front())) {
                held.error = obstacle_to_creating(prepared_.stop_file);
            }
            if (job_.spec.stop.signal != 0 && held.error.empty()) {
                const ProcessTable table;
                const auto deaf = std::ranges::find_if(job_.members, [&](const auto& member) {
                    return !would_heed(member.second.process->pid(), job_.spec.stop.signal, table);
                });
                if (deaf != job_.members.end() && monotonic_now() < deadline) return false;
                if (deaf != job_.members.end()) {
                    held.error =
                        describe_deafness(deaf->second, job_.spec.stop.signal, job_.spec.resize_timeout / 2, table);
                }
            }
            job_.send(held, held.error.empty() ? job_.nodes | node_set_of(*held_->after) : NodeSet());
            return true;
        };
        stop_polling_.cancel();
        if (answer()) return;
        stop_polling_ = job_.node.loop.every(handler_interval, [this, answer] {
            if (answer()) stop_polling_.cancel();
        });
    }

    void commit(int round) override {
        if (!is_held(round)) return;
        const PlannedResize resize = *std::exchange(held_, std::nullopt);
        job_.epoch = resize.epoch;
        job_.set_world(resize.after);
        const MemberId first = resize.before->front().member;
        if (!prepared_.stop_file.empty() && job_.find(first) != nullptr) {
            const Descriptor file(::open(prepared_.stop_file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
            has_stop_file_ = static_cast<bool>(file);
            if (!has_stop_file_) {
                return job_.fail(first, 1,
                                 fmt::format("cannot be asked to stop: cannot create {}: {}", prepared_.stop_file,
                                             std::generic_category().message(errno)));
            }
        }
        if (job_.spec.stop.signal != 0) job_.signal_ranks(job_.spec.stop.signal);
    }

    void release(int /*round*/) override {}

    void adapt(const Member& member, io::ChildSpec& child, Variables& /*variables*/) const override {
        // A program without libductile cannot try paths, so the one of `ductile doctor` does that for it.
        if (member.role == Role::trial) child.command = {libexec_path("ductile-probe")};
        if (member.role == Role::trial) return;
        if (is_restart_)
            std::ranges::copy(job_.spec.groups.at(member.seat.group).restart_arguments,
                              std::back_inserter(child.command));
        if (!prepared_.command.empty()) child.command = prepared_.command;
    }

    void member_ending(Member& member, MemberExited& exit) override {
        // An installation may lack the probe, or the job's environment its MPI. That says nothing against the network.
        if (member.role == Role::trial && exit.status == 127) job_.reporter.reached(member, Milestone::ready);
        if (progress_ && member.rank == 0 && member.role == Role::founder) std::exchange(progress_, nullptr)->report();
        exit.took_stop_file = withdraw_stop_file(job_.members.size() == 1);
    }

private:
    static std::string tag_of(const StartMembers& start) { return fmt::format("start-{}", start.seats.front().member); }

    /// Rank 0's node runs the recipe's scripts, and a fence takes the result to all nodes.
    void prepare(const StartMembers& start) {
        awaited_ = start;
        std::set<std::string> nodes;
        for (const Seat& seat : start.seats) nodes.insert(seat.node);
        const FenceData part{.job = job_.id, .tag = tag_of(start), .parties = static_cast<int>(nodes.size())};
        if (!job_.is_here(start.seats.front())) return job_.send(part);
        const auto fail = [this, first = start.seats.front()](int status, const std::string& cause) {
            job_.reporter.unstarted(first, status, cause);
            job_.reporter.flush();
        };
        try {
            script_.emplace(job_, start, [this, part, fail](io::ExitStatus exit, const std::string& result) {
                script_.reset();
                if (exit.status != 0) return fail(exit.status, "its recipe's script " + exit.describe());
                if (std::ranges::count(result, '\0') < 3) return fail(1, "its recipe's script has left no command");
                job_.send(FenceData{.job = part.job, .tag = part.tag, .parties = part.parties, .data = result});
            });
        } catch (const Error& error) {
            fail(126, error.what());
        }
    }

    void start_program(const StartMembers& start, PreparedStart prepared) {
        prepared_ = std::move(prepared);
        is_restart_ = start.restart != Restart::none;
        for (const Seat& seat : start.seats) idle_.erase(seat.member);
        if (job_.is_here(start.seats.front())) {
            // A node that was lost while the program stopped has left it.
            if (is_restart_ && !prepared_.stop_file.empty()) ::unlink(prepared_.stop_file.c_str());
            if (!job_.spec.recipe.progress.empty())
                progress_ = std::make_unique<ProgressReader>(job_, prepared_.progress_file);
        }
        job_.files.begin_program(start.restart == Restart::doubtful);
        start_ranks(job_, start);
    }

    /// Whether the program has taken it. One that is still there after the last rank would stop the next start at once.
    bool withdraw_stop_file(bool is_last) {
        if (!has_stop_file_) return false;
        const bool was_taken = !has_entry(prepared_.stop_file);
        has_stop_file_ = !was_taken && !is_last;
        if (!was_taken && is_last) ::unlink(prepared_.stop_file.c_str());
        return was_taken;
    }

    std::optional<StartMembers> awaited_;  ///< While the recipe prepares it.
    std::optional<StartScript> script_;
    PreparedStart prepared_;
    bool is_restart_ = false;
    std::unique_ptr<ProgressReader> progress_;
    bool has_stop_file_ = false;  ///< This agent has made it.
    io::Watch stop_polling_;
};

}  // namespace

std::unique_ptr<ResizeMode> make_restart_mode(LocalJob& job) { return std::make_unique<RestartMode>(job); }

}  // namespace ductile::agent
