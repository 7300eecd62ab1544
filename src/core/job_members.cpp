// What a job's processes report, and what their ends mean for the job.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/job.hpp"
#include "core/naming.hpp"
#include "model/plain_program.hpp"

namespace ductile::core {
namespace {

/// A wrapper script passes on its program's death as a status.
int fatal_signal(const MemberExited& exited) {
    for (const int signal : {SIGKILL, SIGSEGV, SIGBUS}) {
        if (exited.status == 128 + signal && exited.mpi == MpiState::initialized) return signal;
    }
    return exited.signal;
}

/// A resize under `--mode restart` is done when the new processes exist, which is before they have read anything.
std::string restart_hint(const Job& job, Duration epoch_age) {
    const bool is_stopping = job.attempt() && job.attempt()->is_committed();
    if (job.spec().mode != Mode::restart || job.state().epoch == 0 || is_stopping) return "";
    if (epoch_age >= job.spec().resize_timeout) return "";
    return fmt::format(
        ", {} after the program was started again; check --restart-arg, its restart files, and that it "
        "can run on {}",
        format_duration(epoch_age), counted(job.state().size(), "rank"));
}

}  // namespace

bool Job::depends_on(MemberId member) const {
    if (left_.contains(member)) return false;
    if (attempt_ && attempt_->brings(member)) return attempt_->is_committed();
    const Seats& seats = state().seats;
    return std::any_of(seats.begin(), seats.end(), [member](const Seat& seat) { return seat.member == member; });
}

bool Job::is_crossing(MemberId member) const {
    if (!attempt_ || !attempt_->is_committed()) return false;
    const auto& leavers = attempt_->plan().leavers;
    return attempt_->crossing().contains(member) || std::find(leavers.begin(), leavers.end(), member) != leavers.end();
}

void Job::receive(const std::string& /*node*/, const MemberStarted& started) {
    context_.record(ProcessStarted{id_, started.member, started.pid});
}

void Job::receive(const std::string& /*node*/, const MemberReached& reached) {
    const MemberId member = reached.member;
    if (closing_ || is_interrupted()) return;
    if (reached.milestone == Milestone::ready && attempt_) return attempt_->newcomer_ready(member);
    if (!depends_on(member)) return;
    if (reached.milestone == Milestone::entered_mpi) {
        ++members_in_mpi_;
        if (descent_ || members_in_mpi_ == state().size()) context_.touch();
        return check_all_use_mpi();
    }
    if (reached.milestone == Milestone::left) {
        left_.insert(member);
        return;
    }
    if (is_crossing(member)) {
        if (spec_.mode == Mode::restart) return;  // It was asked to.
        return member_failed(member, 1,
                             "ended its work while other ranks began a resize; all ranks must call "
                             "ductile_should_resize equally often");
    }
    wind_down();
    if (reached.milestone == Milestone::finalizing) finalizing_.insert(member);
    if (reached.milestone == Milestone::finalized) finalized_.insert(member);
}

void Job::receive(const std::string& /*node*/, const MemberFailed& failed) {
    member_failed(failed.member, failed.status, failed.cause, failed.is_fault);
}

void Job::receive(const std::string& /*node*/, const MemberWarned& warned) {
    if (!warned_topics_.insert(warned.topic).second) return;
    if (warned.topic == plain_program_topic) return context_.touch();
    notify(fmt::format("{}: warning: {}", spec_.name, warned.text));
}

void Job::member_failed(MemberId member, int status, const std::string& cause, bool is_fault) {
    if (closing_) return;
    const std::string sentence = fmt::format("{} {}", name_member(state(), member), cause);
    if (depends_on(member))
        return interrupt(status, sentence + restart_hint(*this, context_.now() - epoch_began_), is_fault);
    // After the commit, this can only be a courier that has done its work.
    if (!attempt_ || attempt_->is_committed() || !attempt_->brings(member)) return;
    if (!state().processes.contains(member)) return;
    const std::string& node = state().processes.at(member).node;
    if (attempt_->plan().purpose != Purpose::tune) avoid(attempt_->nodes_to_blame(member));
    if (attempt_->is_trial(member)) {
        return resize_failed(fmt::format("in {}, a rank on {} {}", attempt_->describe_trial(), node, cause));
    }
    const bool tries_paths = spec_.mode == Mode::handover && !attempt_->plan().new_nodes.empty();
    resize_failed(tries_paths ? fmt::format("in {}, {}", attempt_->describe_trial(), sentence) : sentence);
}

void Job::receive(const std::string& /*node*/, const MemberExited& exited) {
    if (!state().processes.contains(exited.member)) return;
    note_steps(exited.epoch, exited.calls);
    if (!closing_) is_interrupted() ? judge_exit_in_outage(exited) : judge_exit(exited);
    lingering_.erase(exited.member);
    // The slot is kept for the relaunch.
    if (is_interrupted()) return;
    context_.record(ProcessEnded{id_, exited.member, exited.status});
}

void Job::judge_exit_in_outage(const MemberExited& exited) {
    // These two are how MPI libraries end when a peer has gone, as the one with the error may have.
    const int signal = fatal_signal(exited);
    if (exited.was_closed || signal == 0 || signal == SIGABRT || signal == SIGPIPE) return;
    member_failed(exited.member, exited.status, describe_exit(exited), true);
}

void Job::judge_exit(const MemberExited& exited) {
    const MemberId member = exited.member;
    if (attempt_ && attempt_->trial_exited(member)) return;
    const std::string how = describe_exit(exited);
    const int failure = std::max(exited.status, 1);
    if (!depends_on(member)) {
        if (exited.status != 0 && (left_.contains(member) || lingering_.contains(member))) {
            notify(fmt::format("{}: member {} {} after it had left; the job goes on", spec_.name, member, how));
        }
        return member_failed(member, failure, how);
    }
    if (spec_.mode == Mode::restart && attempt_ && attempt_->is_committed() && !attempt_->brings(member)) {
        return judge_stop(exited);
    }
    const bool has_died = fatal_signal(exited) != 0;
    // Nobody waits for a plain process in a resize.
    if (is_crossing(member) && spec_.activation == Activation::mpi)
        return member_failed(member, failure, how + " during a resize", has_died);
    if (has_died || (exited.status != 0 && exited.mpi != MpiState::finalized)) {
        return member_failed(member, failure, how, has_died);
    }
    if (exited.mpi == MpiState::initialized) return member_failed(member, 1, "exited without finalising MPI");

    // Nobody waits for this rank any more, so the others may finish.
    wind_down();
    finalizing_.insert(member);
    finalized_.insert(member);
    if (status_ == 0 && exited.status != 0) {
        status_ = exited.status;
        cause_ = fmt::format("{} {}{}", name_member(state(), member), how,
                             restart_hint(*this, context_.now() - epoch_began_));
    }
    if (exited.mpi == MpiState::unused) {
        exited_without_mpi_ = name_member(state(), member);
        check_all_use_mpi();
    }
}

void Job::check_all_use_mpi() {
    if (members_in_mpi_ == 0 || exited_without_mpi_.empty()) return;
    end(1, exited_without_mpi_ + " exited without initialising MPI, and the other ranks would wait for it for ever");
}

void Job::wind_down() {
    winding_down_ = true;
    snapshots_.wind_down();
    context_.touch();
    if (attempt_ && !attempt_->is_committed()) abandon_resize("the program finished first");
}

bool Job::is_plain_program() const { return warned_topics_.contains(plain_program_topic); }

}  // namespace ductile::core
