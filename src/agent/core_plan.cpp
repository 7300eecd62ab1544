#include "agent/core_plan.hpp"

#include <set>

namespace ductile::agent {

std::vector<CorePlan::Process> CorePlan::settle() {
    std::vector<Process> changed;
    cores_of_others_ = 0;
    const bool is_overfull = is_crowded();
    std::set<int> taken;
    for (auto& [process, holder] : holders_) {
        if (!holder.core) continue;
        taken.insert(*holder.core);
        if (!is_overfull) continue;
        holder = {.wants_core = true};
        changed.push_back(process);
    }
    if (is_overfull) return changed;

    int next = 0;
    for (auto& [process, holder] : holders_) {
        for (; holder.wants_core && !holder.core && next < cores_; ++next) {
            if (taken.contains(next)) continue;
            holder.reservation = reserve_(next);
            if (holder.reservation) {
                holder.core = next;
                changed.push_back(process);
            } else {
                ++cores_of_others_;
            }
        }
    }
    return changed;
}

bool CorePlan::is_crowded(int leaving) const {
    return static_cast<int>(holders_.size()) - leaving > cores_ - cores_of_others_;
}

}  // namespace ductile::agent
