// The waits that cannot be given up without harm. Each ends only when nobody has made progress for --resize-timeout.

#include <fmt/core.h>

#include "core/job.hpp"
#include "core/naming.hpp"

namespace ductile::core {

void Job::receive(const std::string& node, const Inspection& inspection) {
    if (watchdog_) watchdog_->receive(context_, node, inspection, [this](MemberId id) { return is_awaited(id); });
    if (!leavers_watchdog_) return;
    leavers_watchdog_->receive(context_, node, inspection, [this](MemberId id) { return lingering_.contains(id); });
}

Duration Job::patience() const {
    return spec_.resize_timeout + (spec_.activation == Activation::mpi ? Duration() : spec_.warning_time);
}

// A rank may wait in MPI_Init or MPI_Finalize for as long as another works. The time runs once they all are there.
std::string Job::watched_step() const {
    if (attempt_ && attempt_->is_committed()) {
        return fmt::format("the resize from {} to {}", state().size(), state().resize->after.size());
    }
    if (!before_first_epoch_.empty() && members_in_mpi_ == state().size() && !is_plain_program()) return "the start";
    const bool is_finalizing = std::ssize(finalizing_) == state().size() && finalized_.size() < finalizing_.size();
    return is_finalizing ? "the end" : "";
}

bool Job::is_awaited(MemberId member) const {
    if (attempt_ && attempt_->is_committed()) return is_crossing(member) && !left_.contains(member);
    return before_first_epoch_.contains(member) || (finalizing_.contains(member) && !finalized_.contains(member));
}

void Job::review_progress() {
    const std::string step = watched_step();
    if (step.empty()) return watchdog_.reset();
    if (!watchdog_) watchdog_.emplace(context_, id_, patience());
    if (watchdog_->has_expired(context_)) {
        recover(1, fmt::format("{} made no progress for {} (--resize-timeout): {}", step, format_duration(patience()),
                               watchdog_->describe_hindmost(state())));
        if (outage_) outage_->is_own_doing = true;
        return;
    }
    if (!watchdog_->is_newly_slow()) return;
    const bool is_stopping = attempt_ && spec_.mode == Mode::restart;
    const std::string delay = is_stopping ? "the program has been asked to stop, and still works"
                                          : watchdog_->describe_hindmost(state()) + ", and still at work";
    const std::string notice =
        fmt::format("{}: {} has taken over {} and goes on: {}", spec_.name, step, format_duration(patience()), delay);
    notify(notice);
    // A program that does not heed the request would keep the command waiting until it has finished.
    if (wish_) is_stopping ? wish_->dismiss_waiters(notice) : wish_->announce(Notice{notice});
}

void Job::review_leavers() {
    if (lingering_.empty()) return leavers_watchdog_.reset();
    if (!leavers_watchdog_) leavers_watchdog_.emplace(context_, id_, patience());
    if (!leavers_watchdog_->has_expired(context_)) return;
    for (const MemberId member : std::exchange(lingering_, {})) {
        notify(fmt::format("{}: {} is killed, as it has left and then done nothing for {}", spec_.name,
                           name_member(state(), member), format_duration(patience())));
        context_.send(NodeNames{state().processes.at(member).node}, KillMember{id_, member});
    }
    context_.touch();
}

}  // namespace ductile::core
