#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "model/ids.hpp"

namespace ductile::agent {

/// Which process of a node has which cores, over all jobs. A process keeps its cores for as long as it can. While there
/// are more threads than cores nobody has any, since two ranks that are tied to one core hold up their whole jobs.
class CorePlan {
public:
    using Process = std::pair<JobId, MemberId>;
    /// Reserves a core for as long as the result lives. Null when another agent on the host has it.
    using Reserve = std::function<std::shared_ptr<void>(int core)>;

    CorePlan(int cores, Reserve reserve) : cores_(cores), reserve_(std::move(reserve)) {}

    /// `width` is its number of threads. It may be added again with another.
    void add(Process process, bool wants_cores, int width = 1);
    void remove(Process process);
    void remove_job(JobId job);
    /// Takes account of what was added and removed, and gives the processes whose cores have changed.
    std::vector<Process> settle();

    /// As many as its width, or none.
    std::vector<int> cores_of(Process process) const;
    /// Whether threads will share cores even after that many have gone.
    bool is_crowded(int leaving = 0) const;

private:
    struct Holder {
        bool wants_cores = false;
        int width = 0;
        std::map<int, std::shared_ptr<void>> cores;  ///< With their reservations.
    };

    int cores_;
    int cores_of_others_ = 0;
    int64_t threads_ = 0;
    bool was_overfull_ = false;  ///< Then nobody has cores.
    Reserve reserve_;
    std::map<Process, Holder> holders_;
};

}  // namespace ductile::agent
