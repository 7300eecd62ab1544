#pragma once

#include <optional>
#include <vector>

#include "core/queue_helpers.hpp"

namespace ductile::core {

/// What is idle at the site and what other jobs wait for, as last seen, less what this pool has asked for since.
class Survey {
public:
    Survey(Context& context, Helpers& helpers) : context_(context), helpers_(helpers) {}

    /// Looks again when it is time. What was seen is forgotten once it is of no use to anyone.
    void review(bool is_needed);
    void receive(const ClusterSurveyed& answer);

    bool others_wait() const { return waiting_ > 0; }
    /// In whole tiles; none while others wait.
    int idle_slots(int tile) const;
    int largest_idle(int tile) const;
    /// Rises with each look that succeeds.
    int number() const { return number_; }
    void note_submission(int slots);
    /// How many slots others need of this pool. Each look gives that once.
    int take_claim() { return std::exchange(claim_, 0); }

private:
    void subtract(int slots);

    Context& context_;
    Helpers& helpers_;
    Time look_at_{};
    /// While a look is under way: the requests that it may not show as busy.
    std::optional<std::vector<int>> unseen_;
    std::vector<int> idle_;
    int waiting_ = 0;
    int claim_ = 0;
    int number_ = 0;

    DUCTILE_KEEPS(look_at_, unseen_, idle_, waiting_, claim_, number_)
};

}  // namespace ductile::core
