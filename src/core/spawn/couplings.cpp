#include "core/spawn/couplings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/job/recovery.hpp"

namespace ductile::core {
namespace {

constexpr size_t remembered_endings = 1000;
/// Far longer than an agent can stay silent and still be heard.
constexpr Duration memory_of_losses = std::chrono::hours(1);

std::optional<Failure> failure_of_processes(const Job& job) {
    const auto* recovering = std::get_if<Recovering>(&job.phase);
    return recovering != nullptr ? recovering->outage.failure : failure_of(job);
}

/// MPI libraries abort, or die of SIGPIPE, when a peer has gone. Other signals have causes of their own.
bool is_first_cause(const std::optional<Failure>& failure) {
    return failure && failure->status > 128 && failure->status != 128 + SIGABRT && failure->status != 128 + SIGPIPE;
}

std::string describe_ending(const JobState& job, const std::string& cause) {
    if (job.snapshots.is_suspended) return "it was suspended";
    return cause.empty() ? "it has ended" : "it has ended: " + cause;
}

}  // namespace

bool Couplings::receive(const std::string& node, const Packet& packet) {
    // In a resize, the old rank 0 may be heard after the new one.
    const auto from_part = [this](const auto& message) {
        const auto part = state_.parts.find(message.job);
        if (part != state_.parts.end() && part->second.opened.epoch == message.epoch) hear(part->second, message);
    };
    return packet.dispatch<link::PortOpened>([&](const auto& opened) { open(node, opened); }) ||
           packet.dispatch<link::PortClosed, link::JobSought, link::JobAwaited, link::Connecting>(from_part) ||
           packet.dispatch<LineOffered, LineFailed, link::ExchangesOpen>([this](const auto& one) { hear(one); });
}

bool Couplings::has_port(const std::string& port) const {
    return std::ranges::any_of(state_.parts, [&port](const auto& part) { return part.second.opened.port == port; });
}

void Couplings::note_return() {
    for (auto& [id, coupling] : state_.couplings) coupling.since = context_.now();
}

void Couplings::open(const std::string& node, const link::PortOpened& opened) {
    if (live_job(jobs_, opened.job) == nullptr) return;
    const auto earlier = state_.parts.find(opened.job);
    if (earlier != state_.parts.end() && earlier->second.opened.epoch > opened.epoch) return;
    end_part(opened.job, std::nullopt);
    state_.parts[opened.job] = {opened, node};
}

void Couplings::hear(Part& /*part*/, const link::PortClosed& closed) { end_part(closed.job, std::nullopt); }

void Couplings::hear(Part& part, const link::JobSought& sought) {
    part.searches[sought.name] = {sought, context_.now()};
    end_coupling(sought.lost);
}

void Couplings::hear(Part& part, const link::JobAwaited& awaited) {
    context_.send(NodeNames{part.node}, link::WaitNoted{awaited.job, awaited.epoch});
    waits_.receive(awaited);
}

void Couplings::hear(Part& /*part*/, const link::Connecting& connecting) {
    const auto found = state_.couplings.find(connecting.coupling);
    if (found == state_.couplings.end()) return;
    Coupling& coupling = found->second;
    if (connecting.is_done) coupling.step = Coupling::Step::connected;
    if (coupling.step != Coupling::Step::unused) return;
    coupling.step = Coupling::Step::connecting;
    coupling.since = context_.now();
    for (const JobId id : {coupling.acceptor, coupling.connector}) {
        const JobState& seen = context_.job(id);
        state_.sightings[{coupling.other(id), id}] = {jobs_.at(id).launch.first_epoch, seen.epoch, seen.size()};
        state_.parts.at(coupling.other(id)).searches.erase(seen.name);
    }
}

void Couplings::hear(const LineOffered& offered) {
    const auto found = state_.couplings.find(offered.coupling);
    if (found == state_.couplings.end()) return;
    const JobId job = found->second.connector;
    context_.send(NodeNames{state_.parts.at(job).node},
                  DialLine{job, describe(offered.coupling, job), offered.addresses, offered.key});
}

void Couplings::hear(const LineFailed& failed) {
    review_parts();
    const auto found = state_.couplings.find(failed.coupling);
    if (found == state_.couplings.end()) return;
    const Coupling coupling = found->second;
    const std::string cause =
        fmt::format("{} has no TCP connection to {}: {}", state_.parts.at(coupling.connector).node,
                    state_.parts.at(coupling.acceptor).node, failed.cause);
    end_coupling(failed.coupling);
    for (const JobId id : {coupling.acceptor, coupling.connector})
        refuse(state_.parts.at(id), context_.job(coupling.other(id)).name, cause);
}

void Couplings::hear(const link::ExchangesOpen& open) {
    review_parts();
    const auto found = jobs_.find(open.job);
    if (found == jobs_.end() || found->second.cancel_signal) return;
    Job& job = found->second;
    for (const CouplingId id : open.couplings) {
        const auto loss = state_.losses.find(id);
        if (loss == state_.losses.end() || loss->second.survivor != job.id) continue;
        Failure failure = state_.losses.extract(loss).mapped().failure;
        // Its MPI may have noticed first, and ended it with a cause that says less.
        if (auto* closing = std::get_if<Closing>(&job.phase)) {
            closing->status = failure.status;
            closing->cause = failure.cause;
            continue;
        }
        // The peer's crash is nothing to hold against this job's size or nodes.
        if (can_recover(context_, job)) failure.status = 1;
        interrupt_job(context_, job, failure, Blame::fault);
    }
}

// MPI looks ranks up by the job's seats, which are the last world's until all ranks have entered the new one.
bool Couplings::is_ready(JobId job) const {
    const auto part = state_.parts.find(job);
    return part != state_.parts.end() && part->second.opened.epoch == context_.job(job).epoch;
}

std::optional<link::CouplingId> Couplings::coupling_of(JobId one, JobId other) const {
    const auto found = std::ranges::find_if(state_.couplings, [&](const auto& entry) {
        return std::minmax(entry.second.acceptor, entry.second.connector) == std::minmax(one, other);
    });
    return found == state_.couplings.end() ? std::nullopt : std::optional(found->first);
}

link::CouplingMade Couplings::describe(CouplingId id, JobId job) const {
    const Coupling& coupling = state_.couplings.at(id);
    const Job& peer = jobs_.at(coupling.other(job));
    const JobState& now = context_.job(peer.id);
    link::PeerChanges changes{.is_new = true, .has_recovered = peer.spec.resume.has_value()};
    if (const auto found = state_.sightings.find({job, peer.id}); found != state_.sightings.end()) {
        const Sighting& then = found->second;
        changes = {.has_resized = now.size() != then.size || now.epoch > std::max(then.epoch, peer.launch.first_epoch),
                   .has_recovered = peer.launch.first_epoch != then.first_epoch};
    }
    return {job,
            state_.parts.at(job).opened.epoch,
            id,
            peer.spec.name,
            changes,
            job == coupling.acceptor,
            state_.parts.at(coupling.acceptor).opened.port};
}

std::optional<std::string> Couplings::pursue(const Part& part, const Search& search) {
    const JobId job = part.opened.job;
    const std::string& name = search.sought.name;
    if (name == context_.job(job).name) return "that is this job's own name";
    const Job* peer = find_unended_job(jobs_, name);
    if (peer == nullptr) {
        for (auto ending = state_.endings.rbegin(); ending != state_.endings.rend(); ++ending) {
            const auto& [its_name, refusal, last_job] = ending->second;
            if (its_name == name && job <= last_job) return refusal;
        }
        const std::optional<Duration> patience = search.sought.patience;
        if (patience && context_.pool().is_private)
            return "both jobs need one pool; start them with `ductile couple`, or give both the same --pool";
        if (!patience || !context_.due(search.since + *patience)) return std::nullopt;
        return fmt::format("no job of that name came to pool {} within {} (DUCTILE_LOOKUP_TIMEOUT)",
                           context_.pool().name, format_duration(*patience));
    }
    if (peer->launch.wind_down && !peer->launch.wind_down->finalizing.empty() && !is_dying(*peer))
        return describe_ending(context_.job(peer->id), "");
    if (!is_ready(job) || !is_ready(peer->id) || coupling_of(job, peer->id)) return std::nullopt;

    const Part& other = state_.parts.at(peer->id);
    if (other.opened.library != part.opened.library) {
        return fmt::format("it uses {}, and this job {}; build both with one MPI", other.opened.library,
                           part.opened.library);
    }
    const CouplingId id = ++state_.last_coupling;
    state_.couplings[id] = {.acceptor = peer->id, .connector = job};
    context_.send(NodeNames{other.node}, ListenForLine{peer->id, describe(id, peer->id), other.node == part.node});
    return std::nullopt;
}

// Of jobs that are suspended together, one is first. An error would keep the others from their snapshots.
bool Couplings::is_spared_refusal(JobId job, const Search& search) const {
    const bool is_timed = !search.sought.patience;
    return is_timed && jobs_.at(job).snapshots.suspension;
}

void Couplings::refuse(Part& part, const std::string& name, const std::string& cause) {
    const auto search = part.searches.extract(name);
    if (!search) return;
    context_.send(NodeNames{part.node},
                  link::JobRefused{part.opened.job, part.opened.epoch, name, search.mapped().sought.number, cause});
}

void Couplings::end_coupling(CouplingId id) {
    const auto coupling = state_.couplings.extract(id);
    if (!coupling) return;
    for (const JobId job : {coupling.mapped().acceptor, coupling.mapped().connector}) {
        const Part& part = state_.parts.at(job);
        context_.send(NodeNames{part.node}, link::CouplingEnded{job, part.opened.epoch, id});
    }
}

void Couplings::end_part(JobId job, const std::optional<Failure>& failure) {
    std::vector<CouplingId> its_couplings;
    for (const auto& [id, coupling] : state_.couplings) {
        if (coupling.acceptor != job && coupling.connector != job) continue;
        its_couplings.push_back(id);
        if (!failure) continue;
        const std::string cause =
            fmt::format("it was in an exchange with {}, which failed: {}", context_.job(job).name, failure->cause);
        state_.losses[id] = {coupling.other(job), {failure->status, cause}, context_.now()};
    }
    for (const CouplingId id : its_couplings) end_coupling(id);
    state_.parts.erase(job);
    waits_.forget(job);
}

void Couplings::review_parts() {
    std::vector<std::pair<JobId, std::optional<Failure>>> gone;
    for (const auto& [id, part] : state_.parts) {
        if (live_job(jobs_, id) != nullptr && context_.job(id).epoch <= part.opened.epoch) continue;
        gone.emplace_back(id, failure_of_processes(jobs_.at(id)));
    }
    // Of two that fail together, the first is the other's loss.
    std::ranges::stable_sort(gone, {}, [](const auto& part) { return !is_first_cause(part.second); });
    for (const auto& [id, failure] : gone) end_part(id, failure);
}

// MPI's own calls have no deadline, and wait for ever where the two worlds have no transport in common.
void Couplings::review_connecting() {
    for (const auto& [id, coupling] : state_.couplings) {
        if (coupling.step != Coupling::Step::connecting) continue;
        Job& acceptor = jobs_.at(coupling.acceptor);
        const Job& connector = jobs_.at(coupling.connector);
        const Duration patience = std::max(acceptor.spec.resize_timeout, connector.spec.resize_timeout);
        if (!context_.due(coupling.since + patience)) continue;
        const std::string cause = fmt::format(
            "MPI did not connect it to {} within {}; the two need a transport in common, which `ductile doctor` tries",
            connector.spec.name, format_duration(patience));
        interrupt_job(context_, acceptor, {1, cause}, Blame::program);
        context_.touch();
    }
}

void Couplings::review() {
    review_connecting();
    review_parts();
    for (const auto& [id, job] : jobs_) {
        const auto* closing = std::get_if<Closing>(&job.phase);
        if (closing == nullptr || std::holds_alternative<Reservation>(job.origin)) continue;
        state_.endings.try_emplace(id, Ending{job.spec.name, "", last_job_}).first->second.refusal =
            describe_ending(context_.job(id), closing->cause);
    }
    while (state_.endings.size() > remembered_endings) state_.endings.erase(state_.endings.begin());

    for (auto& [id, part] : state_.parts) {
        std::map<std::string, std::string> refusals;
        for (const auto& [name, search] : part.searches) {
            const std::optional<std::string> cause = pursue(part, search);
            if (cause && !is_spared_refusal(id, search)) refusals[name] = *cause;
        }
        for (const auto& [name, cause] : refusals) refuse(part, name, cause);
    }
    std::erase_if(state_.sightings, [this](const auto& sighting) {
        return !jobs_.contains(sighting.first.first) || !jobs_.contains(sighting.first.second);
    });
    std::erase_if(state_.losses, [this](const auto& loss) {
        return !jobs_.contains(loss.second.survivor) || context_.now() > loss.second.time + memory_of_losses;
    });
}

}  // namespace ductile::core
