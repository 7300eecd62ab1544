#pragma once

#include <algorithm>
#include <ctime>

#include "base/duration.hpp"

namespace ductile::daemon {

/// A review looks at every job, so one for each message would cost the square of their number. Once reviews take more
/// than their share of the processor they are put off a little, and each serves more messages.
class ReviewPace {
public:
    template <class Review>
    void run(Review review) {
        const std::clock_t before = std::clock();
        review();
        const std::chrono::duration<double> cost(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
        const Time now = monotonic_now();
        paid_until_ = std::clamp(paid_until_, now - credit, now + longest_delay) +
                      time_per_cost * std::chrono::duration_cast<Duration>(cost);
    }

    Duration delay() const { return std::clamp<Duration>(paid_until_ - monotonic_now(), Duration(), longest_delay); }

private:
    static constexpr int time_per_cost = 20;
    static constexpr Duration credit = std::chrono::seconds(2);
    static constexpr Duration longest_delay = std::chrono::milliseconds(100);

    Time paid_until_{};
};

}  // namespace ductile::daemon
