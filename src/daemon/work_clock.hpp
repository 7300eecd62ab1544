#pragma once

#include <utility>

#include "base/duration.hpp"

namespace ductile::daemon {

/// The logic's clock. It stands still while the coordinator is stopped or dead, so that nobody misses a deadline for
/// want of a coordinator to report to.
class WorkClock {
public:
    /// It is read at least once in each `interval`.
    WorkClock(Time start, Duration interval) : interval_(interval), now_(start) {}

    Time now() {
        const Time reading = monotonic_now();
        const Duration passed = reading - std::exchange(reading_, reading);
        const Duration lost = passed > interval_ + shortest_absence ? passed - interval_ : Duration();
        absence_ += lost;
        return now_ += passed - lost;
    }

    /// For how long it has stood still since this was last asked.
    Duration take_absence() { return std::exchange(absence_, {}); }

private:
    static constexpr Duration shortest_absence = std::chrono::seconds(2);

    Duration interval_;
    Time now_;
    Time reading_ = monotonic_now();
    Duration absence_{};
};

}  // namespace ductile::daemon
