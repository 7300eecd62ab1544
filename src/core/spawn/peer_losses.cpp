#include "core/spawn/peer_losses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "core/job/recovery.hpp"

namespace ductile::core {
namespace {

constexpr Duration time_for_cause = std::chrono::seconds(2);
/// Far longer than an agent can stay silent and still be heard.
constexpr Duration memory_of_losses = std::chrono::hours(1);

/// Why the job's processes are being ended, unless it has simply finished.
std::optional<Failure> failure_of_processes(const Job& job) {
    const auto* recovering = std::get_if<Recovering>(&job.phase);
    return recovering != nullptr ? recovering->outage.failure : failure_of(job);
}

}  // namespace

// MPI libraries abort, or die of SIGPIPE, when a peer has gone. Other signals have causes of their own.
bool PeerLosses::has_failed_by_itself(const Job& job) const {
    const std::optional<Failure> failure = failure_of_processes(job);
    if (!failure) return false;
    const int signal = failure->status - 128;
    const auto is_lost = [this](const Seat& seat) { return !context_.pool().nodes.contains(seat.node); };
    return (signal > 0 && signal < NSIG && signal != SIGABRT && signal != SIGPIPE) ||
           std::ranges::any_of(context_.job(job.id).seats, is_lost);
}

void PeerLosses::blame(Loss& loss, JobId job, JobId peer) const {
    const Failure failure = failure_of_processes(jobs_.at(job)).value();
    loss.failed = job;
    loss.survivor = peer;
    loss.failure = {failure.status, fmt::format("it was in an exchange with {}, which failed: {}",
                                                context_.job(job).name, failure.cause)};
    loss.is_certain = has_failed_by_itself(jobs_.at(job));
}

void PeerLosses::note_end(link::CouplingId coupling, JobId job, JobId peer) {
    if (failure_of_processes(jobs_.at(job))) blame(losses_[coupling] = {.time = context_.now()}, job, peer);
}

void PeerLosses::receive(const link::ExchangesOpen& open) {
    for (const link::CouplingId id : open.couplings) {
        if (losses_.contains(id)) losses_.at(id).inside.insert(open.job);
    }
}

void PeerLosses::pass_on(const Loss& loss) {
    Job& job = jobs_.at(loss.survivor);
    if (job.cancel_signal) return;
    context_.touch();
    if (auto* closing = std::get_if<Closing>(&job.phase)) {
        // Its MPI has noticed first, and ended it with a cause that says less.
        if (has_failed_by_itself(job)) return;
        closing->status = loss.failure.status;
        closing->cause = loss.failure.cause;
        return;
    }
    // The peer's crash is nothing to hold against this job's size or nodes.
    const int status = can_recover(context_, job) ? 1 : loss.failure.status;
    interrupt_job(context_, job, {status, loss.failure.cause}, Blame::fault);
}

void PeerLosses::review() {
    std::erase_if(losses_, [this](const auto& loss) {
        return !jobs_.contains(loss.second.survivor) || context_.now() > loss.second.time + memory_of_losses;
    });
    std::set<JobId> waiting;
    for (auto entry = losses_.begin(); entry != losses_.end();) {
        Loss& loss = entry->second;
        const auto is_in_doubt = [&] { return !loss.is_certain && !context_.due(loss.time + time_for_cause); };
        if (is_in_doubt() && jobs_.contains(loss.failed) && has_failed_by_itself(jobs_.at(loss.survivor)))
            blame(loss, loss.survivor, loss.failed);
        if (is_in_doubt()) waiting.insert(loss.inside.begin(), loss.inside.end());
        const bool is_settled = !is_in_doubt() && loss.inside.contains(loss.survivor);
        if (is_settled) pass_on(loss);
        entry = is_settled ? losses_.erase(entry) : std::next(entry);
    }
    for (auto& [id, job] : jobs_) {
        if (std::exchange(job.relations.awaits_blame, waiting.contains(id)) != waiting.contains(id)) context_.touch();
    }
}

}  // namespace ductile::core
