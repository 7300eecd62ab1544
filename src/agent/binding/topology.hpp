#pragma once

#include <memory>
#include <vector>

#include "agent/process/process_table.hpp"

namespace ductile::agent {

/// The operating system's numbers of some processors.
using Cpus = std::vector<int>;

/// The cores that this process may use, in hwloc's order, which keeps neighbours together.
struct Topology {
    /// Obeys HWLOC_SYNTHETIC and HWLOC_XMLFILE. Throws Error.
    static Topology load();

    std::vector<Cpus> cores;
    Cpus all_cpus;
    bool is_real = true;  ///< Nothing can be bound to the cores of a made-up topology.
};

/// Moves all threads of a process and of its descendants. Those that cannot be moved stay where they are.
void bind_family(const ProcessTable& table, int pid, const Cpus& cpus);

/// Keeps this user's other agents on the host, those of other private pools too, off a core while the result lives.
/// Null when one of them was first. Agents with different $DUCTILE_HOME do not see each other.
std::shared_ptr<void> reserve_core(const Cpus& core);

}  // namespace ductile::agent
