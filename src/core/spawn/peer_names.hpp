#pragma once

// What a job means by the name of another.

#include <string>

#include "core/job/job.hpp"
#include "link/coupling_messages.hpp"

namespace ductile::core {

struct JobNames {
    std::string full;
    std::string given;
    std::string array_index;
};
JobNames names_of(const Job& job);
link::PeerName name_for(const Job& caller, const JobNames& names);
inline bool is_called(const Job& caller, const std::string& name, const JobNames& names) {
    return name_for(caller, names).matches(name);
}
/// The job that the caller means, if it runs, waits or recovers.
const Job* find_peer(const Jobs& jobs, const Job& caller, const std::string& name);

}  // namespace ductile::core
