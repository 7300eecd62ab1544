#include "core/spawn/dynamic_processes.hpp"

#include <fmt/core.h>

#include <utility>

namespace ductile::core {

bool DynamicProcesses::receive(const std::string& node, const Packet& packet) {
    const auto served_by = [&](auto& part) {
        return [&](const auto& question) {
            const Caller caller{node, question.job, question.call};
            live_job(jobs_, question.job) != nullptr ? part.serve(caller, question) : caller.refuse(context_);
        };
    };
    const auto leave_parent = [this](const ParentLeft& left) {
        const Lineage* lineage = jobs_.contains(left.job) ? lineage_of(jobs_.at(left.job)) : nullptr;
        if (lineage != nullptr) connections_.disconnect(left.job, lineage->parent);
    };
    const auto reserve = [this](const SlotsReserved& request) {
        if (live_job(jobs_, request.job) != nullptr) reservations_.receive(request);
    };
    const bool is_ours = packet.dispatch<SpawnRequested>(served_by(spawns_)) ||
                         packet.dispatch<NamePublished, NameSought, Trade>(served_by(names_)) ||
                         packet.dispatch<Meeting, RankSought>(served_by(meetings_)) ||
                         packet.dispatch<RankExported>([this](const auto& exported) { meetings_.receive(exported); }) ||
                         packet.dispatch<ParentLeft>(leave_parent) || packet.dispatch<SlotsReserved>(reserve);
    if (!is_ours && !couplings_.receive(node, packet)) return false;
    // The very next message may be the one that commits a resize.
    review();
    context_.touch();
    return true;
}

/// What the end of its epoch would cut, as a clause.
std::optional<std::string> DynamicProcesses::tie_of(JobId job) const {
    if (spawns_.is_spawning(job)) return "it is in MPI_Comm_spawn";
    for (const JobId id : connections_.peers_of(job)) {
        if (const Job* peer = live_job(jobs_, id)) return "it has an MPI connection to " + peer->spec.name;
    }
    if (const std::string* name = names_.name_of(job)) return fmt::format("it has published a port as '{}'", *name);
    return std::nullopt;
}

void DynamicProcesses::review() {
    spawns_.review();
    reservations_.review();
    families_.review_recoveries();
    connections_.review();
    families_.review();
    names_.review();
    meetings_.review();
    couplings_.review();
    for (auto& [id, job] : jobs_) {
        const std::optional<std::string> before = std::exchange(job.relations.tie, tie_of(id));
        if (before.has_value() != job.relations.tie.has_value()) context_.touch();
    }
}

}  // namespace ductile::core
