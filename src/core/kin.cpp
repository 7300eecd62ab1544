#include "core/kin.hpp"

#include <fmt/core.h>

namespace ductile::core {

bool Kin::receive(const std::string& node, const Packet& packet) {
    const auto served_by = [&](auto& part) {
        return [&](const auto& question) {
            const Caller caller{node, question.job, question.call};
            live_job(jobs_, question.job) != nullptr ? part.serve(caller, question) : caller.refuse(context_);
        };
    };
    const auto leave_parent = [this](const ParentLeft& left) {
        const auto child = jobs_.find(left.job);
        if (child == jobs_.end() || !child->second.descent()) return;
        connections_.disconnect(left.job, child->second.descent()->parent);
    };
    const auto reserve = [this](const SlotsReserved& request) {
        if (live_job(jobs_, request.job) != nullptr) offspring_.receive(request);
    };
    const bool is_ours = packet.dispatch<SpawnRequested>(served_by(offspring_)) ||
                         packet.dispatch<NamePublished, NameWithdrawn, NameSought, Trade>(served_by(names_)) ||
                         packet.dispatch<Meeting, RankSought>(served_by(meetings_)) ||
                         packet.dispatch<RankExported>([this](const auto& exported) { meetings_.receive(exported); }) ||
                         packet.dispatch<ParentLeft>(leave_parent) || packet.dispatch<SlotsReserved>(reserve);
    if (is_ours) context_.touch();
    return is_ours;
}

/// What the end of its epoch would cut, as a clause; empty for nothing.
std::string Kin::tie_of(const Job& job) const {
    if (offspring_.is_spawning(job.id())) return "it is in MPI_Comm_spawn";
    if (const Job* peer = connections_.peer_of(job.id())) return "it has an MPI connection to " + peer->spec().name;
    if (const std::string* name = names_.name_of(job.id()))
        return fmt::format("it has published a port as '{}'", *name);
    return "";
}

void Kin::review() {
    offspring_.review();
    names_.review();
    meetings_.review();
    for (auto& [id, job] : jobs_) job.set_tie(tie_of(job));
}

}  // namespace ductile::core
