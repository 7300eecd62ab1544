#include "core/spawn/peer_names.hpp"

namespace ductile::core {

JobNames names_of(const Job& job) { return {job.spec.name, job.spec.given_name, job.spec.array_index}; }

link::PeerName name_for(const Job& caller, const JobNames& names) {
    const bool is_familiar = !names.given.empty() && names.array_index == caller.spec.array_index;
    return {names.full, is_familiar ? names.given : names.full};
}

// `stage_1` may be the given name of one job in task 1, and the full name of another.
const Job* find_peer(const Jobs& jobs, const Job& caller, const std::string& name) {
    if (name.empty()) return nullptr;
    const Job* found = nullptr;
    for (const auto& [id, job] : jobs) {
        if (is_in<Closing>(job)) continue;
        if (job.spec.given_name == name && job.spec.array_index == caller.spec.array_index) return &job;
        if (job.spec.name == name) found = &job;
    }
    return found;
}

}  // namespace ductile::core
