#include "agent/binding/topology.hpp"

#include <fmt/core.h>
#include <hwloc.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/posix.hpp"

namespace ductile::agent {

Topology Topology::load() {
    hwloc_topology_t machine = nullptr;
    if (hwloc_topology_init(&machine) != 0) throw_errno("cannot read this host's topology");
    const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(machine, &hwloc_topology_destroy);
    if (hwloc_topology_load(machine) != 0) throw_errno("cannot read this host's topology");

    Topology topology{.is_real = hwloc_topology_is_thissystem(machine) != 0};
    const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> allowed(hwloc_bitmap_alloc_full(),
                                                                                &hwloc_bitmap_free);
    if (topology.is_real && hwloc_get_cpubind(machine, allowed.get(), HWLOC_CPUBIND_THREAD) != 0) {
        throw_errno("cannot read the agent's own binding");
    }
    const int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_by_depth(machine, depth, core)) != nullptr;) {
        Cpus cpus;
        for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;) {
            if (hwloc_bitmap_isset(allowed.get(), static_cast<unsigned>(cpu)) != 0) cpus.push_back(cpu);
        }
        topology.all_cpus.insert(topology.all_cpus.end(), cpus.begin(), cpus.end());
        if (!cpus.empty()) topology.cores.push_back(std::move(cpus));
    }
    return topology;
}

void bind_family(const ProcessTable& table, int pid, const Cpus& cpus) {
    std::vector<cpu_set_t> mask(static_cast<size_t>(std::ranges::max(cpus)) / CPU_SETSIZE + 1);
    const size_t bytes = mask.size() * sizeof(cpu_set_t);
    for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
    for (const int process : table.family(pid)) {
        for (const int thread : numbered_entries(fmt::format("/proc/{}/task", process).c_str())) {
            ::sched_setaffinity(thread, bytes, mask.data());
        }
    }
}

// A name in the abstract socket space is a lock that leaves no file and ends with its process. Nothing listens on it.
std::shared_ptr<void> reserve_core(const Cpus& core) {
    const size_t home = std::hash<std::string>()(variable("DUCTILE_HOME").value_or(""));
    const std::string name = fmt::format("ductile-{}-{:x}-cpu{}", ::geteuid(), home, core.front());
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    auto lock = std::make_shared<Descriptor>(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (::bind(lock->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return nullptr;
    return lock;
}

}  // namespace ductile::agent
