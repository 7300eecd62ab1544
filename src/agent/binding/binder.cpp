#include "agent/binding/binder.hpp"

#include <optional>

namespace ductile::agent {

Binder::Binder(Topology topology)
    : topology_(std::move(topology)), plan_(cores(), [this](int core) -> std::shared_ptr<void> {
          return topology_.is_real ? reserve_core(topology_.cores.at(core)) : std::make_shared<int>(core);
      }) {}

void Binder::add(const std::vector<Process>& processes, bool wants_cores, int width) {
    for (const Process& process : processes) plan_.add(process, wants_cores, width);
    rebind();
}

Cpus Binder::cpus_of(Process process) const {
    Cpus cpus;
    if (!topology_.is_real) return cpus;
    for (const int core : plan_.cores_of(process)) {
        cpus.insert(cpus.end(), topology_.cores.at(core).begin(), topology_.cores.at(core).end());
    }
    return cpus;
}

void Binder::remove(Process process) {
    plan_.remove(process);
    pids_.erase(process);
    rebind();
}

void Binder::remove_job(JobId job) {
    plan_.remove_job(job);
    std::erase_if(pids_, [job](const auto& entry) { return entry.first.first == job; });
    rebind();
}

void Binder::rebind() {
    std::optional<ProcessTable> table;
    for (const Process& process : plan_.settle()) {
        const auto pid = pids_.find(process);
        if (pid == pids_.end() || !topology_.is_real) continue;
        if (!table) table.emplace();
        const Cpus cpus = cpus_of(process);
        bind_family(*table, pid->second, cpus.empty() ? topology_.all_cpus : cpus);
    }
}

}  // namespace ductile::agent
