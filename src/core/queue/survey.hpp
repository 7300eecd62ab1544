#pragma once

#include <optional>
#include <vector>

#include "core/queue/helpers.hpp"

namespace ductile::core {

/// What is idle at the site and what other jobs wait for, as last seen, less what this pool has asked for since.
class Survey {
public:
    struct State {
        Time look_at{};
        /// While a look is under way: the requests that it may not show as busy.
        std::optional<std::vector<int>> unseen;
        std::vector<int> idle;
        int waiting = 0;
        int claim = 0;
        int number = 0;
    };

    Survey(Context& context, Helpers& helpers, State& state) : context_(context), helpers_(helpers), state_(state) {}

    /// Looks again when it is time. What was seen is forgotten once it is of no use to anyone.
    void review(bool is_needed);
    void receive(const ClusterSurveyed& answer);

    bool others_wait() const { return state_.waiting > 0; }
    /// In whole tiles; none while others wait.
    int idle_slots(int tile) const;
    int largest_idle(int tile) const;
    /// Rises with each look that succeeds.
    int number() const { return state_.number; }
    void note_submission(int slots);
    /// How many slots others need of this pool. Each look gives that once.
    int take_claim() { return std::exchange(state_.claim, 0); }

private:
    void subtract(int slots);

    Context& context_;
    Helpers& helpers_;
    State& state_;
};

}  // namespace ductile::core
