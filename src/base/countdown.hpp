#pragma once

#include <algorithm>
#include <utility>

#include "base/duration.hpp"

namespace ductile {

/// The time left for a wait. It stands still while this process is frozen, as by a scheduler that suspends the job:
/// whoever is waited for was most likely frozen too. A freeze shows as a step that takes far too long.
class Countdown {
public:
    explicit Countdown(Duration time) : left_(time) {}

    /// For how long to wait, at most, before `is_over` is asked again.
    Duration step() const { return std::clamp(left_, Duration::zero(), longest_step); }

    bool is_over() {
        const Time now = monotonic_now();
        const Duration passed = now - std::exchange(asked_, now);
        if (passed <= step() + longest_step) left_ -= passed;
        return left_ <= Duration::zero();
    }

private:
    static constexpr Duration longest_step = std::chrono::seconds(1);

    Duration left_;
    Time asked_ = monotonic_now();
};

}  // namespace ductile
