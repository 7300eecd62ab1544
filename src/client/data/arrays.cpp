// The layouts whose items have an index: blocks, grids, matrices and ragged rows.

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/data/layouts.hpp"

namespace ductile::client {
namespace {

using layout::Axis;
using layout::Distribution;

Distribution regular_distribution(const ArrayShape& shape, int size) {
    Distribution distribution{.item_bytes = shape.item_bytes, .column_major = shape.column_major};
    if (shape.layout == Layout::block) {
        distribution.axes = {Axis::even(shape.extent[0], size)};
        return distribution;
    }
    // The operands of a ScaLAPACK call share one process grid, so a matrix's own extent has no say in it.
    const bool is_matrix = shape.layout == Layout::matrix;
    const std::vector<int> parts =
        layout::choose_process_grid(size, is_matrix ? std::vector<int64_t>{size, size} : shape.extent, shape.max_ranks);
    for (size_t axis = 0; axis < parts.size(); ++axis) {
        distribution.axes.push_back(is_matrix ? Axis::cyclic(shape.extent[axis], parts[axis], shape.block[axis])
                                              : Axis::even(shape.extent[axis], parts[axis], shape.ghost[axis]));
    }
    return distribution;
}

class Array final : public Object {
public:
    Array(ArrayShape shape, const Partition* partition) : Object(std::move(shape)), partition_(partition) {}

    std::optional<Distribution> distribution(int size) const override { return present(size); }
    bool is_rebalanced() const override { return partition_ != nullptr && partition_->is_rebalanced(); }

    void start(Place place) override {
        data().keep_or_zero(present(place.size).stored_bytes(place.rank), shape().item_bytes);
    }
    void check(Place place) override {
        data().expect(present(place.size).stored_bytes(place.rank), shape().item_bytes);
    }

    Footprint survey(MoveGroup& crew) override {
        const int new_size = crew.after().place.size;
        const Distribution next = partition_ != nullptr ? on(partition_->next_axis(new_size)) : present(new_size);
        plan_ = layout::plan_move(present(crew.before().place.size), next, crew.ranks());
        return footprint_of(plan_, data());
    }

    void transfer(const MoveGroup& crew) override {
        exchange(crew, std::exchange(plan_, {}), data(),
                 shape().extent.size() > 1 ? Grain::strided : Grain::contiguous);
    }

private:
    Distribution on(Axis axis) const { return {{std::move(axis)}, shape().item_bytes}; }
    Distribution present(int size) const {
        return partition_ != nullptr ? on(partition_->axis(size)) : regular_distribution(shape(), size);
    }

    const Partition* partition_;
    layout::Plan plan_;
};

/// The rows' lengths move as a block, and their values as one portion for each peer of that block.
class Ragged final : public Object {
public:
    Ragged(ArrayShape shape, const Partition& partition) : Object(std::move(shape)), partition_(partition) {}

    std::optional<Distribution> distribution(int size) const override { return partition_.distribution(size); }
    bool is_rebalanced() const override { return partition_.is_rebalanced(); }

    void start(Place place) override {
        if (offsets().size() == 0 && data().size() > 0) {
            throw InputError("it is filled with " + counted(data().size() / shape().item_bytes, "value") +
                             ", but has no offsets");
        }
        for_offsets([&] { offsets().keep_or_zero(offset_bytes_at(place), offset_bytes); });
        check(place);
    }

    void check(Place place) override {
        for_offsets([&] { offsets().expect(offset_bytes_at(place), offset_bytes); });
        const std::span<int64_t> starts = row_starts();
        if (starts[0] != 0) throw InputError("offsets[0] is " + std::to_string(starts[0]) + ", but must be 0");
        if (const auto fall = std::ranges::is_sorted_until(starts); fall != starts.end()) {
            throw InputError("offsets[" + std::to_string(fall - starts.begin()) + "] is " + std::to_string(*fall) +
                             ", which is less than the " + std::to_string(fall[-1]) + " before it");
        }
        require_countable({starts.back()}, shape().item_bytes);
        data().expect(starts.back() * shape().item_bytes, shape().item_bytes);
    }

    Footprint survey(MoveGroup& crew) override {
        const layout::Ranks ranks = crew.ranks();
        const Axis from = partition_.axis(crew.before().place.size);
        const Axis to = partition_.next_axis(crew.after().place.size);
        lengths_plan_ = layout::plan_move({{from}, offset_bytes}, {{to}, offset_bytes}, ranks);
        lengths_plan_.shift(crew.is_newcomer() ? 0 : offset_bytes, ranks.after == layout::no_rank ? 0 : offset_bytes);

        std::vector<layout::Portion> outgoing;
        if (!crew.is_newcomer()) {
            const std::span<int64_t> starts = row_starts();
            for (const auto& [peer, rows] : from.outgoing(ranks.before, to)) {
                outgoing.push_back(
                    {peer, (starts[rows.offset + rows.count] - starts[rows.offset]) * shape().item_bytes});
            }
        }
        values_plan_ = layout::plan_portions(outgoing, crew.announce(outgoing), ranks);
        return footprint_of(lengths_plan_, offsets()).then(footprint_of(values_plan_, data()));
    }

    void transfer(const MoveGroup& crew) override {
        std::span<int64_t> starts = row_starts();
        std::adjacent_difference(starts.begin(), starts.end(), starts.begin());
        exchange(crew, std::exchange(lengths_plan_, {}), offsets());
        starts = row_starts();
        if (!starts.empty()) starts[0] = 0;
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        exchange(crew, std::exchange(values_plan_, {}), data());
    }

private:
    static constexpr int64_t offset_bytes = sizeof(int64_t);

    static void for_offsets(const std::function<void()>& step) {
        try {
            step();
        } catch (const InputError& error) {
            throw InputError(std::string("as for the offsets, ") + error.what());
        }
    }

    int64_t offset_bytes_at(Place place) const {
        return (partition_.axis(place.size).range(place.rank).count + 1) * offset_bytes;
    }
    std::span<int64_t> row_starts() const {
        return {reinterpret_cast<int64_t*>(offsets().data()), static_cast<size_t>(offsets().size() / offset_bytes)};
    }

    const Partition& partition_;
    layout::Plan lengths_plan_;
    layout::Plan values_plan_;
};

}  // namespace

std::unique_ptr<Object> make_array(ArrayShape shape, const Partition* partition) {
    return std::make_unique<Array>(std::move(shape), partition);
}

std::unique_ptr<Object> make_ragged(ArrayShape shape, const Partition& partition) {
    return std::make_unique<Ragged>(std::move(shape), partition);
}

}  // namespace ductile::client
