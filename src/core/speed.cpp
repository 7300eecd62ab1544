#include "core/speed.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ductile::core {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_window = 1min;
/// The counter is sampled four times a second, not when it changes. So many steps, or so long a time, keep the error
/// from that at about 3%.
constexpr uint64_t telling_steps = 30;
constexpr Duration telling_time = 8s;
constexpr double notable_change = 0.1;
constexpr Duration shortest_halt = 5s;

/// New slots pay if they bring this share of the speed-up that perfect scaling would.
constexpr double least_efficiency = 0.1;
/// A job computes for this many pauses before it grows again, so trials cost it little of its time.
constexpr int pauses_between_trials = 10;
/// Verdicts are forgotten when the speed changes by this factor with no resize, since the work has then changed; but
/// not sooner than this after a failed trial, so that a job of uneven speed does not flap.
constexpr double new_phase_factor = 2;
constexpr Duration verdict_time = 10min;

}  // namespace

std::optional<double> Speedometer::read(uint64_t calls, Duration elapsed) {
    if (!start_ || calls < start_->calls) start_ = {calls, elapsed};
    const uint64_t steps = calls - start_->calls;
    const Duration span = elapsed - start_->elapsed;
    if (steps == 0 || span < window_ || (steps < telling_steps && span < telling_time)) return std::nullopt;
    start_ = {calls, elapsed};
    window_ = std::min(2 * span, longest_window);
    return static_cast<double>(steps) / to_seconds(span);
}

void Pulse::start(Time now) {
    last_ = now;
    is_halted_ = false;
}

bool Pulse::beat(Time now) {
    longest_gap_ = std::max(longest_gap_, now - std::exchange(last_, now));
    return std::exchange(is_halted_, false);
}

// A gap that comes again and again, as for writing output, is a halt only the first time.
std::optional<Time> Pulse::deadline() const {
    if (is_halted_) return std::nullopt;
    return last_ + std::max(shortest_halt, 2 * longest_gap_);
}

bool is_news(double speed, double logged) { return std::abs(speed - logged) > notable_change * logged; }

void GrowthTrial::epoch_started(int size, Duration pause, bool tried, Time now) {
    // A reclaim that takes only some of the slots on trial leaves the question open.
    if (retreat_) grown_from_ = retreat_;
    if (size > size_ || size <= grown_from_) grown_from_.reset();
    if (tried && size > std::max(size_, proven_)) grown_from_ = size_;
    size_ = size;
    steady_at_ = now + pauses_between_trials * pause;
    is_steady_ = false;
    retreat_.reset();
    usual_speed_.reset();
}

void GrowthTrial::measured(double speed, Time now) {
    speeds_[size_] = speed;
    is_steady_ = now >= steady_at_;
    if (const auto before = std::exchange(grown_from_, std::nullopt)) {
        const double ideal = static_cast<double>(size_) / *before;
        if (speed >= speeds_[*before] * (1 + least_efficiency * (ideal - 1))) {
            proven_ = size_;
        } else {
            failure_ = {size_, now};
            retreat_ = before;
        }
    }
    if (!usual_speed_) usual_speed_ = speed;
    const double change = std::max(speed / *usual_speed_, *usual_speed_ / speed);
    if (failure_ && change >= new_phase_factor && now >= failure_->when + verdict_time) {
        failure_.reset();
        proven_ = 0;
        speeds_ = {{size_, speed}};
    }
}

int GrowthTrial::reach(const SizeSet& sizes) const {
    const std::optional<int> next = sizes.at_least(size_ + 1);
    if (!is_steady_ || retreat_ || !next || (failure_ && *next >= failure_->size)) return size_;
    const int leap = failure_ ? (size_ + failure_->size) / 2 : 2 * size_;
    // Sizes that have paid before are regained first, so that a trial compares with the best that is known.
    return std::max(*next, sizes.at_most(size_ < proven_ ? proven_ : leap).value_or(0));
}

std::optional<double> GrowthTrial::gain(int slots) const {
    if (!speeds_.contains(size_ + slots) || !speeds_.contains(size_)) return std::nullopt;
    return speeds_.at(size_ + slots) / speeds_.at(size_);
}

}  // namespace ductile::core
