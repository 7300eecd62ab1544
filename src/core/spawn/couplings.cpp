#include "core/spawn/couplings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/job/recovery.hpp"

namespace ductile::core {

bool Couplings::receive(const std::string& node, const Packet& packet) {
    // In a resize, the old rank 0 may be heard after the new one.
    const auto from_part = [this](const auto& message) {
        const auto part = state_.parts.find(message.job);
        if (part != state_.parts.end() && part->second.opened.epoch == message.epoch) hear(part->second, message);
    };
    return packet.dispatch<link::PortOpened>([&](const auto& opened) { open(node, opened); }) ||
           packet.dispatch<link::PortClosed, link::JobSought, link::JobAwaited, link::Connecting, link::ExchangeEnded>(
               from_part) ||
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
    end_part(opened.job);
    state_.parts[opened.job] = {opened, node};
    suspensions_.note_port(opened.job);
}

void Couplings::hear(Part& /*part*/, const link::PortClosed& closed) { end_part(closed.job); }

void Couplings::hear(Part& part, const link::JobSought& sought) {
    part.searches[sought.name] = {sought, context_.now()};
    end_coupling(sought.lost);
}

void Couplings::hear(Part& part, const link::JobAwaited& awaited) {
    context_.send(NodeNames{part.node}, link::WaitNoted{awaited.job, awaited.epoch});
    waits_.receive(awaited);
    suspensions_.note_wait(awaited, acquaintances());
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
        std::erase_if(state_.parts.at(coupling.other(id)).searches,
                      [&](const auto& search) { return name_for(coupling.other(id), id).matches(search.first); });
    }
}

void Couplings::hear(Part& /*part*/, const link::ExchangeEnded& ended) {
    const auto found = state_.couplings.find(ended.coupling);
    suspensions_.note_exchange(ended.job, found == state_.couplings.end() ? 0 : found->second.other(ended.job));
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
    for (const JobId id : {coupling.acceptor, coupling.connector}) {
        const link::PeerName peer = name_for(id, coupling.other(id));
        for (const std::string& name : {peer.full, peer.familiar}) refuse(state_.parts.at(id), name, cause);
    }
}

void Couplings::hear(const link::ExchangesOpen& open) {
    review_parts();
    losses_.receive(open);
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

link::PeerName Couplings::name_for(JobId caller, JobId peer) const {
    return core::name_for(jobs_.at(caller), names_of(jobs_.at(peer)));
}

// Only suspensions need them, and most reviews have none.
Acquaintances Couplings::acquaintances() const {
    Acquaintances all;
    const auto is_stopping = [](const auto& job) { return job.second.snapshots.suspension || job.second.farewell; };
    if (std::ranges::none_of(jobs_, is_stopping)) return all;
    const auto acquaint = [&](JobId one, JobId other) {
        if (!jobs_.contains(one) || !jobs_.contains(other)) return;
        if (is_in<Closing>(jobs_.at(one)) || is_in<Closing>(jobs_.at(other))) return;
        all[one].insert(other);
        all[other].insert(one);
    };
    // The jobs of `ductile couple` may be about to meet for the first time.
    const auto parts = static_cast<JobId>(context_.settings().coupled_jobs);
    for (JobId one = 1; one <= parts; ++one) {
        for (JobId other = 1; other < one; ++other) acquaint(one, other);
    }
    for (const auto& [pair, sighting] : state_.sightings) acquaint(pair.first, pair.second);
    for (const auto& [id, part] : state_.parts) {
        for (const auto& [name, search] : part.searches) {
            if (const Job* sought = find_peer(jobs_, jobs_.at(id), name)) acquaint(id, sought->id);
        }
    }
    return all;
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
            name_for(job, peer.id),
            changes,
            job == coupling.acceptor,
            state_.parts.at(coupling.acceptor).opened.port};
}

std::optional<std::string> Couplings::pursue(const Part& part, const Search& search) {
    const JobId job = part.opened.job;
    const std::string& name = search.sought.name;
    const std::optional<Duration> patience = search.sought.patience;
    if (name.empty()) return ended_.refusal_of_any(jobs_.at(job), !patience);
    const Job* peer = find_peer(jobs_, jobs_.at(job), name);
    if (peer != nullptr && peer->id == job) return "that is this job's own name";
    if (peer == nullptr) {
        if (auto refusal = ended_.refusal_of(jobs_.at(job), name)) return refusal;
        if (patience && context_.pool().is_private)
            return "both jobs need one pool; start them with `ductile couple`, or give both the same --pool";
        if (!patience || !context_.due(search.since + *patience)) return std::nullopt;
        std::vector<std::string> present;
        for (const auto& [id, other] : jobs_) present.push_back(other.spec.name);
        return fmt::format("no job of that name came to pool {} within {} (DUCTILE_LOOKUP_TIMEOUT); it has {}",
                           context_.pool().name, format_duration(*patience), name_some(present));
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

void Couplings::end_part(JobId job) {
    std::vector<CouplingId> its_couplings;
    for (const auto& [id, coupling] : state_.couplings) {
        if (coupling.acceptor != job && coupling.connector != job) continue;
        its_couplings.push_back(id);
        losses_.note_end(id, job, coupling.other(job));
    }
    for (const CouplingId id : its_couplings) end_coupling(id);
    state_.parts.erase(job);
    waits_.forget(job);
}

void Couplings::review_parts() {
    std::vector<JobId> gone;
    for (const auto& [id, part] : state_.parts) {
        if (live_job(jobs_, id) == nullptr || context_.job(id).epoch > part.opened.epoch) gone.push_back(id);
    }
    for (const JobId id : gone) end_part(id);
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
    losses_.review();
    ended_.review();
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
    suspensions_.review(acquaintances());
}

}  // namespace ductile::core
