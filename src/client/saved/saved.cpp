#include "client/saved/saved.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "client/data/crossing.hpp"
#include "client/saved/saved_boxes.hpp"
#include "client/saved/saved_ids.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

/// How many of `wanted` bytes may be touched now. The node's other ranks are copying too, so each takes only a part of
/// what is free before it looks again; what it has not used of that is good for later puts.
int64_t afford(int64_t wanted) {
    constexpr int64_t step = int64_t{16} << 20;
    static int64_t granted = 0;
    if (granted == 0) {
        const Headroom headroom = node_headroom();
        if (wanted > headroom.bytes - negligible_bytes) {
            throw Error("its copy needs " + format_bytes(wanted) + " more, but " + headroom.limit + " leaves " +
                        format_bytes(headroom.bytes) + "; give the job more memory");
        }
        granted = std::clamp(headroom.bytes / (2 * ::sysconf(_SC_NPROCESSORS_ONLN)), step / 16, 4 * step);
    }
    const int64_t bytes = std::min({wanted, granted, step});
    granted -= bytes;
    return bytes;
}

layout::Plan plan_with_own_first(MoveGroup& crew, const std::vector<layout::Portion>& outgoing) {
    std::vector<layout::Portion> incoming = crew.announce(outgoing);
    std::stable_partition(incoming.begin(), incoming.end(),
                          [&](const layout::Portion& portion) { return portion.peer == crew.ranks().before; });
    return layout::plan_portions(outgoing, incoming, crew.ranks());
}

}  // namespace

void Saved::set_dims(int dims) {
    bounds_.assign(static_cast<size_t>(dims), INT64_MAX);
    bounds_.resize(2 * static_cast<size_t>(dims), INT64_MIN);
}

void Saved::widen(int axis, int64_t lowest, int64_t highest) {
    bounds_[axis] = std::min(bounds_[axis], lowest);
    bounds_[dims() + axis] = std::max(bounds_[dims() + axis], highest);
}

layout::Box Saved::bounds() const {
    layout::Box box{.dims = dims()};
    for (int axis = 0; axis < dims(); ++axis) {
        int64_t length = 0;
        box.first.at(axis) = bounds_[axis];
        if (__builtin_add_overflow(bounds_[dims() + axis], 1, &box.end.at(axis)) ||
            __builtin_sub_overflow(box.end.at(axis), box.first.at(axis), &length)) {
            throw InputError("its ids reach from " + std::to_string(bounds_[0]) + " to " + std::to_string(bounds_[1]) +
                             ", which no box can count");
        }
    }
    return box;
}

void Saved::append(Buffer& buffer, int64_t& used, int64_t bytes, const Fill& fill) {
    if (used + bytes > buffer.size()) buffer.resize(used + std::max(bytes, used / 4));
    while (bytes > 0) {
        const int64_t step = afford(bytes);
        fill({buffer.data() + used, static_cast<size_t>(step)});
        used += step;
        bytes -= step;
        note_progress();
    }
}

void Saved::append_index(std::span<const int64_t> words) {
    std::span<const std::byte> rest = std::as_bytes(words);
    append(offsets(), index_bytes_used_, std::ssize(rest), [&rest](std::span<std::byte> room) {
        std::memcpy(room.data(), rest.data(), room.size());
        rest = rest.subspan(room.size());
    });
}

void Saved::seal() {
    data().resize(cell_bytes_used_);
    offsets().resize(index_bytes_used_);
}

Footprint Saved::survey(MoveGroup& crew) {
    const std::vector<int> new_ranks = crew.new_ranks();
    moves_ = std::ranges::find(new_ranks, layout::no_rank) != new_ranks.end();
    if (!moves_) return {};
    const int64_t cell_bytes = shape().item_bytes;
    const std::vector<layout::Portion> outgoing = layout::spill(
        crew.gather(data().size() / cell_bytes), new_ranks, crew.after().place.size, cell_bytes, crew.ranks().before);
    IndexCut cut = cut_index(index(), outgoing);
    rewritten_index_ = std::move(cut.rewritten);
    cells_plan_ = plan_with_own_first(crew, outgoing);
    index_plan_ = plan_with_own_first(crew, cut.portions);
    return footprint_of(cells_plan_, data()).then(footprint_of(index_plan_, offsets()));
}

void Saved::transfer(const MoveGroup& crew) {
    if (!moves_) return;
    if (!rewritten_index_.empty()) {
        offsets().resize(index_plan_.old_bytes);
        copy_in_steps(offsets().data(), std::as_bytes(std::span(rewritten_index_)));
    }
    exchange(crew, std::exchange(cells_plan_, {}), data());
    exchange(crew, std::exchange(index_plan_, {}), offsets());
}

std::unique_ptr<Object> make_saved(const ArrayShape& shape) {
    if (shape.layout == Layout::saved_boxes) return std::make_unique<SavedBoxes>(shape);
    return std::make_unique<SavedIds>(shape);
}

}  // namespace ductile::client
