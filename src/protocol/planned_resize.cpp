#include "protocol/planned_resize.hpp"

#include "base/error.hpp"

namespace ductile {

PlannedResize apply_hold(const Hold& hold, const SharedSeats& present, Mode mode) {
    if (digest_of(*present) != hold.digest)
        throw Error("the agent has other ranks on record for the job than the coordinator has");
    std::vector<MemberId> leavers;
    for (const MemberId member : hold.leavers) leavers.push_back(member);
    const bool meet = mode == Mode::in_place && !hold.newcomers.empty() && !leavers.empty();
    return {hold.round,
            hold.epoch,
            present,
            share(meet ? seats_after(*present, hold.newcomers, {}) : hold.couriers),
            share(seats_after(*present, hold.newcomers, leavers)),
            hold.tuning};
}

}  // namespace ductile
