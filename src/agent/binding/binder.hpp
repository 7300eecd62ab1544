#pragma once

#include <map>

#include "agent/binding/core_plan.hpp"
#include "agent/binding/topology.hpp"

namespace ductile::agent {

/// Keeps a node's processes bound as their CorePlan says.
class Binder {
public:
    using Process = CorePlan::Process;

    explicit Binder(Topology topology);
    Binder(const Binder&) = delete;
    Binder& operator=(const Binder&) = delete;

    int cores() const { return static_cast<int>(topology_.cores.size()); }
    bool is_crowded(int leaving = 0) const { return plan_.is_crowded(leaving); }

    /// Makes room for processes that are about to start, or changes their number of threads.
    void add(const std::vector<Process>& processes, bool wants_cores, int width = 1);
    /// Where one of them is to start; empty for anywhere.
    Cpus cpus_of(Process process) const;
    void started(Process process, int pid) { pids_[process] = pid; }
    /// It no longer computes. Does nothing the second time.
    void remove(Process process);
    void remove_job(JobId job);

private:
    void rebind();

    Topology topology_;
    CorePlan plan_;
    std::map<Process, int> pids_;
};

}  // namespace ductile::agent
