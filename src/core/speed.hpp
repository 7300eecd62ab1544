#pragma once

// How fast a job runs at each size, and what an `if-faster` bidder makes of that.

#include <cstdint>
#include <map>
#include <optional>

#include "base/duration.hpp"
#include "core/kept.hpp"
#include "model/size_set.hpp"

namespace ductile::core {

/// Turns the readings of one epoch's step counter into steps per second.
class Speedometer {
public:
    /// Gives a speed each time a window is full. Windows double from a second to a minute, so the first figure comes
    /// soon and later ones are steady. What precedes the first reading is left out: it holds the epoch's set-up.
    std::optional<double> read(uint64_t calls, Duration elapsed);

private:
    struct Reading {
        uint64_t calls = 0;
        Duration elapsed{};
    };
    std::optional<Reading> start_;
    Duration window_ = std::chrono::seconds(1);

    DUCTILE_KEEPS(start_, window_)
};

/// Tells a job that has stopped making steps from one whose steps are long.
class Pulse {
public:
    /// An epoch has begun.
    void start(Time now);
    /// The counter has moved. True if that ends a halt.
    bool beat(Time now);
    /// When the job counts as halted if no step comes first; nothing once it does.
    std::optional<Time> deadline() const;
    void halt() { is_halted_ = true; }

private:
    Time last_{};
    Duration longest_gap_{};
    bool is_halted_ = false;

    DUCTILE_KEEPS(last_, longest_gap_, is_halted_)
};

/// Whether a new figure differs enough from the logged one to be logged in its place.
bool is_news(double speed, double logged);

/// Finds the size up to which growth pays. It at most doubles the job, measures, and keeps the slots or gives them
/// back. A size that failed halves the distance that is tried next, so the trials are few and come to an end.
class GrowthTrial {
public:
    /// `tried` says that the job grew to this size by a bid of ours, and not because it was told to.
    void epoch_started(int size, Duration pause, bool tried, Time now);
    void measured(double speed, Time now);

    /// The size to which the job should go back.
    std::optional<int> retreat() const { return retreat_; }
    /// The largest of `sizes` that is worth a bid now; the present size if none is.
    int reach(const SizeSet& sizes) const;
    /// The speed-up from so many more slots, where both speeds are known.
    std::optional<double> gain(int slots) const;

private:
    struct Failure {
        int size = 0;
        Time when{};
    };

    int size_ = 0;
    Time steady_at_{};
    bool is_steady_ = false;
    std::optional<int> grown_from_;  ///< While the verdict on this size is open.
    std::optional<int> retreat_;
    std::optional<Failure> failure_;  ///< The smallest size that did not pay.
    int proven_ = 0;                  ///< The largest that did.
    std::map<int, double> speeds_;
    std::optional<double> usual_speed_;  ///< The first of this epoch.

    DUCTILE_KEEPS(size_, steady_at_, is_steady_, grown_from_, retreat_, failure_, proven_, speeds_, usual_speed_)
};

}  // namespace ductile::core
