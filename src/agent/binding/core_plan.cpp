#include "agent/binding/core_plan.hpp"

#include <set>

namespace ductile::agent {

void CorePlan::add(Process process, bool wants_cores, int width) {
    Holder& holder = holders_[process];
    holder.wants_cores = wants_cores;
    threads_ += width - std::exchange(holder.width, width);
}

void CorePlan::remove(Process process) {
    if (const auto holder = holders_.extract(process)) threads_ -= holder.mapped().width;
}

void CorePlan::remove_job(JobId job) {
    std::erase_if(holders_, [&](const auto& entry) {
        if (entry.first.first == job) threads_ -= entry.second.width;
        return entry.first.first == job;
    });
}

std::vector<CorePlan::Process> CorePlan::settle() {
    std::set<Process> changed;
    cores_of_others_ = 0;
    const bool is_overfull = is_crowded();
    if (std::exchange(was_overfull_, is_overfull) && is_overfull) return {};
    std::set<int> taken;
    for (auto& [process, holder] : holders_) {
        while (std::ssize(holder.cores) > (is_overfull ? 0 : holder.width)) {
            holder.cores.erase(std::prev(holder.cores.end()));
            changed.insert(process);
        }
        for (const auto& [core, reservation] : holder.cores) taken.insert(core);
    }

    int next = is_overfull ? cores_ : 0;
    for (auto& [process, holder] : holders_) {
        const size_t had = holder.cores.size();
        for (; holder.wants_cores && std::ssize(holder.cores) < holder.width && next < cores_; ++next) {
            if (taken.contains(next)) continue;
            if (auto reservation = reserve_(next)) {
                holder.cores[next] = std::move(reservation);
            } else {
                ++cores_of_others_;
            }
        }
        // Threads that are tied to too few cores are worse off than free ones.
        if (std::ssize(holder.cores) < holder.width) holder.cores.clear();
        if (holder.cores.size() != had) changed.insert(process);
    }
    return {changed.begin(), changed.end()};
}

std::vector<int> CorePlan::cores_of(Process process) const {
    std::vector<int> cores;
    for (const auto& [core, reservation] : holders_.at(process).cores) cores.push_back(core);
    return cores;
}

bool CorePlan::is_crowded(int leaving) const { return threads_ - leaving > cores_ - cores_of_others_; }

}  // namespace ductile::agent
