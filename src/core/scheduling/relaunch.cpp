#include "core/scheduling/relaunch.hpp"

#include <algorithm>

#include "core/job/recovery.hpp"
#include "core/job/start.hpp"
#include "core/scheduling/placement.hpp"

namespace ductile::core {
namespace {

/// Gives the largest group that can do with less its next smaller size. False when there is none.
bool step_down(std::vector<int>& sizes, const JobState& job) {
    std::optional<size_t> largest;
    for (size_t group = 0; group < sizes.size(); ++group) {
        if (sizes[group] > job.groups[group].wanted.min() && (!largest || sizes[group] > sizes[*largest]))
            largest = group;
    }
    if (!largest) return false;
    const SizeSet& wanted = job.groups[*largest].wanted;
    sizes[*largest] = wanted.at_most(sizes[*largest] - 1).value_or(wanted.min());
    return true;
}

}  // namespace

void relaunch_if_it_fits(Context& context, Job& job) {
    const JobView view(context, job);
    const Restorable from = view.state.snapshots.restorable();
    if (!from.mark && !from.loss.empty()) return refuse_start(context, job, from.loss);
    if (capacity_for(view) == 0) return;
    const auto is_avoided = [&view](const Seat& seat) { return view.avoided.contains(seat.node); };
    for (const bool may_use_avoided : {false, true}) {
        std::vector<int> sizes = former_sizes(context, job);
        do {
            if (!has_room(view, sizes)) continue;
            Seats seats = plan_resize(view, sizes).newcomers;
            if (may_use_avoided || std::ranges::none_of(seats, is_avoided))
                return start_job(context, job, std::move(seats));
        } while (!is_resting(context, job) && step_down(sizes, view.state));
    }
}

}  // namespace ductile::core
