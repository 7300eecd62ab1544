#include "client/data/partition.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "client/session/progress.hpp"
#include "layout/axis.hpp"

namespace ductile::client {
namespace {

/// So that no sum of weights overflows.
constexpr double max_weight = 1e280;

}  // namespace

Partition::SharedCuts Partition::shared(const layout::Cuts& cuts) {
    return cuts.empty() ? nullptr : std::make_shared<layout::Cuts>(cuts);
}

void Partition::start(Place place) {
    restore_cuts(shape().layout == Layout::chosen_partition ? ask_for_cuts(place.size) : layout::Cuts{});
}

void Partition::ask(const MoveGroup& crew) {
    if (shape().needs_callbacks()) require_callbacks();
    if (shape().layout == Layout::chosen_partition && crew.is_root()) chosen_ = ask_for_cuts(crew.after().place.size);
    if (shape().layout != Layout::weighted_partition) return;
    const Place place = crew.before().place;
    const layout::Range items = axis(place.size).range(place.rank);
    own_weight_ = 0;
    const ProgramsTurn turn;
    for (int64_t item = items.first; item < items.end(); ++item) own_weight_ += weight_of(item);
}

void Partition::decide(const MoveGroup& crew) {
    if (shape().layout == Layout::chosen_partition) next_cuts_ = share_chosen_cuts(crew);
    if (shape().layout == Layout::weighted_partition) next_cuts_ = share_weighted_cuts(crew);
}

Advice Partition::advise(Place old, int new_size) {
    Advice advice;
    if (shape().layout == Layout::chosen_partition && old.rank == 0) advice.cuts = ask_for_cuts(new_size);
    if (shape().layout != Layout::weighted_partition) return advice;
    const layout::Range items = axis(old.size).range(old.rank);
    const ProgramsTurn turn;
    advice.weights.reserve(static_cast<size_t>(items.count));
    for (int64_t item = items.first; item < items.end(); ++item) advice.weights.push_back(weight_of(item));
    return advice;
}

layout::Axis Partition::axis_of(const SharedCuts& cuts, int size) const {
    return cuts ? layout::Axis::cut(cuts) : layout::Axis::even(total(), size);
}

double Partition::weight_of(int64_t item) const {
    const double weight = binding().split.weight(binding().split.context, item);
    if (weight >= 0 && weight <= max_weight) return weight;
    throw InputError("item " + std::to_string(item) + " has the weight " + std::to_string(weight) +
                     ", but a weight must be from 0 to 1e280");
}

layout::Cuts Partition::ask_for_cuts(int size) const {
    const ProgramsTurn turn;
    layout::Cuts cuts{0};
    for (int rank = 1; rank < size; ++rank) {
        const int64_t first = binding().split.first(binding().split.context, rank, size);
        if (first < cuts.back() || first > total()) {
            throw InputError("its callback gives " + std::to_string(first) + " as the first item of rank " +
                             std::to_string(rank) + " of " + std::to_string(size) + ", but that must be from " +
                             std::to_string(cuts.back()) + " to " + std::to_string(total()));
        }
        cuts.push_back(first);
    }
    cuts.push_back(total());
    return cuts;
}

Partition::SharedCuts Partition::share_chosen_cuts(const MoveGroup& crew) {
    chosen_.resize(static_cast<size_t>(crew.after().place.size) + 1);
    crew.broadcast(std::as_writable_bytes(std::span(chosen_)));
    return std::make_shared<layout::Cuts>(std::move(chosen_));
}

Partition::SharedCuts Partition::share_weighted_cuts(const MoveGroup& crew) const {
    const std::vector<double> sums = crew.gather(own_weight_);
    if (std::ranges::max(sums) == 0) return nullptr;
    const Place place = crew.before().place;
    const int new_size = crew.after().place.size;
    layout::Cuts cuts(static_cast<size_t>(new_size) + 1);
    if (!crew.is_newcomer()) {
        const ProgramsTurn turn;
        const auto weight = [this](int64_t item) { return weight_of(item); };
        cuts = layout::weighted_cuts(sums, place.rank, axis(place.size).range(place.rank), weight, new_size);
    }
    crew.take_highest(cuts);
    return std::make_shared<layout::Cuts>(std::move(cuts));
}

}  // namespace ductile::client
