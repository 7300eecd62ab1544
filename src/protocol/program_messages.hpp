#pragma once

// What a program asks of the pool and hears from it. Agents pass these between a rank and the coordinator.

#include <string>
#include <vector>

#include "base/duration.hpp"
#include "base/record.hpp"
#include "link/messages.hpp"
#include "model/ids.hpp"

namespace ductile {

struct SizesRequested {
    JobId job = 0;
    std::string group;  ///< The one that was named, or else the caller's.
    std::string sizes;
    std::vector<MemberId> leavers;  ///< As in Resize.
    DUCTILE_RECORD("sizes_requested", job, group, sizes, leavers)
};

struct TuningRequested {
    JobId job = 0;
    std::vector<std::string> settings;
    bool automatic = false;
    DUCTILE_RECORD("tuning_requested", job, settings, automatic)
};

struct GroupListens {
    JobId job = 0;
    int group = 0;
    DUCTILE_RECORD("group_listens", job, group)
};

/// No slots means that the offer is declined.
struct GroupBids {
    JobId job = 0;
    int group = 0;
    OfferId offer = 0;
    int slots = 0;
    double gain = 1;
    DUCTILE_RECORD("group_bids", job, group, offer, slots, gain)
};

using NewsKind = link::EventKind;

/// Becomes a `ductile_event` of that member.
struct News {
    JobId job = 0;
    MemberId member = 0;
    NewsKind kind = NewsKind::offer;
    OfferId id = 0;
    int slots = 0;
    Duration time_left{};
    std::string text;  ///< The node's name, or the reason.
    DUCTILE_RECORD("news", job, member, kind, id, slots, time_left, text)
};

}  // namespace ductile
