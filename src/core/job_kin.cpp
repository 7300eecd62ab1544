// A job among others: those that it has spawned, was spawned by, or is connected to.

#include <fmt/core.h>

#include "core/job.hpp"

namespace ductile::core {

std::optional<Job::Failure> Job::failure() const {
    if (!closing_ || (closing_->status == 0 && closing_->cause.empty())) return std::nullopt;
    return Failure{closing_->status, closing_->cause};
}

void Job::fail(int status, const std::string& cause, int signal) {
    if (failure()) return;
    end(status, cause, signal);
    closing_->status = status;
    closing_->cause = cause;
    context_.touch();
}

void Job::vacate() {
    for (const Seat& seat : state().seats) {
        if (state().processes.contains(seat.member)) context_.record(ProcessEnded{id_, seat.member});
    }
    end(0, "");
}

void Job::set_tie(std::string reason) {
    if (tie_.empty() != reason.empty()) context_.touch();
    tie_ = std::move(reason);
}

void Job::set_has_offspring(bool has_offspring) {
    if (std::exchange(has_offspring_, has_offspring) != has_offspring) context_.touch();
}

void Job::set_entanglement(bool has_foreign_peer, bool has_doomed_offspring) {
    has_foreign_peer_ = has_foreign_peer;
    if (std::exchange(awaits_offspring_, has_doomed_offspring) != has_doomed_offspring) context_.touch();
}

void Job::review_tied_wish() {
    const Time deadline = wish_->deadline().value_or(wish_->since() + spec_.resize_timeout);
    if (!context_.due(deadline)) return;
    refuse_wish(fmt::format("{}, which a resize would cut, and that did not end within {}", tie_,
                            format_duration(deadline - wish_->since())));
}

}  // namespace ductile::core
