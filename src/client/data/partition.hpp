#pragma once

#include "client/data/object.hpp"

namespace ductile::client {

/// Boundaries that arrays follow. It has no bytes of its own.
class Partition final : public Object {
public:
    using Object::Object;

    layout::Axis axis(int size) const { return axis_of(cuts_, size); }
    /// Valid from `decide` until `transfer`.
    layout::Axis next_axis(int size) const { return axis_of(next_cuts_, size); }

    std::optional<layout::Distribution> distribution(int size) const override { return {{{axis(size)}}}; }
    layout::Cuts cuts() const override { return cuts_ ? *cuts_ : layout::Cuts{}; }
    void restore_cuts(const layout::Cuts& cuts) override { cuts_ = shared(cuts); }
    layout::Cuts next_cuts() const override { return next_cuts_ ? *next_cuts_ : layout::Cuts{}; }
    void restore_next_cuts(const layout::Cuts& cuts) override { next_cuts_ = shared(cuts); }

    void start(Place place) override;
    void ask(const MoveGroup& crew) override;
    void decide(const MoveGroup& crew) override;
    Footprint survey(MoveGroup& /*crew*/) override { return {}; }
    void transfer(const MoveGroup& /*crew*/) override { cuts_ = std::exchange(next_cuts_, nullptr); }
    Advice advise(Place old, int new_size) override;

private:
    /// Null for an even split.
    using SharedCuts = std::shared_ptr<const layout::Cuts>;

    static SharedCuts shared(const layout::Cuts& cuts);
    int64_t total() const { return shape().extent[0]; }
    layout::Axis axis_of(const SharedCuts& cuts, int size) const;
    double weight_of(int64_t item) const;
    layout::Cuts ask_for_cuts(int size) const;
    SharedCuts share_chosen_cuts(const MoveGroup& crew);
    SharedCuts share_weighted_cuts(const MoveGroup& crew) const;

    SharedCuts cuts_;
    SharedCuts next_cuts_;
    layout::Cuts chosen_;
    double own_weight_ = 0;
};

}  // namespace ductile::client
