#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "model/ids.hpp"

namespace ductile::agent {

/// Which process of a node has which core, over all jobs. A process keeps its core for as long as it can. While there
/// are more processes than cores nobody has one, since two ranks that are tied to one core hold up their whole jobs.
class CorePlan {
public:
    using Process = std::pair<JobId, MemberId>;
    /// Reserves a core for as long as the result lives. Null when another agent on the host has it.
    using Reserve = std::function<std::shared_ptr<void>(int core)>;

    CorePlan(int cores, Reserve reserve) : cores_(cores), reserve_(std::move(reserve)) {}

    void add(Process process, bool wants_core) { holders_[process].wants_core = wants_core; }
    void remove(Process process) { holders_.erase(process); }
    /// Takes account of what was added and removed, and gives the processes whose core has changed.
    std::vector<Process> settle();

    std::optional<int> core_of(Process process) const { return holders_.at(process).core; }
    /// Whether processes will share cores even after that many have gone.
    bool is_crowded(int leaving = 0) const;

private:
    struct Holder {
        bool wants_core = false;
        std::optional<int> core;
        std::shared_ptr<void> reservation;
    };

    int cores_;
    int cores_of_others_ = 0;
    Reserve reserve_;
    std::map<Process, Holder> holders_;
};

}  // namespace ductile::agent
