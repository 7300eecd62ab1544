#include "layout/axis.hpp"

#include <algorithm>
#include <numeric>

namespace ductile::layout {

Axis Axis::even(int64_t extent, int parts, int64_t ghost) {
    Axis axis(extent, parts);
    axis.ghost_ = ghost;
    return axis;
}

Axis Axis::cut(std::shared_ptr<const Cuts> cuts) {
    Axis axis(cuts->back(), static_cast<int>(cuts->size()) - 1);
    axis.cuts_ = std::move(cuts);
    return axis;
}

Axis Axis::cyclic(int64_t extent, int parts, int64_t block) {
    Axis axis(extent, parts);
    axis.block_ = std::min(block, std::max<int64_t>(extent, 1));
    return axis;
}

Range Axis::range(int part) const {
    if (cuts_) return {(*cuts_)[part], (*cuts_)[part + 1] - (*cuts_)[part]};
    if (block_ > 0) {
        const int64_t full_blocks = extent_ / block_;
        const int64_t next_part = full_blocks % parts_;
        const int64_t last_round = part < next_part ? block_ : (part == next_part ? extent_ % block_ : 0);
        return {0, full_blocks / parts_ * block_ + last_round};
    }
    const int64_t least = extent_ / parts_;
    const int64_t longer_parts = extent_ % parts_;
    return {part * least + std::min<int64_t>(part, longer_parts), least + (part < longer_parts ? 1 : 0)};
}

int64_t Axis::stored(int part) const { return range(part).count == 0 ? 0 : stored_range(part).count; }

int Axis::owner(int64_t index) const {
    if (cuts_) return static_cast<int>(std::ranges::upper_bound(*cuts_, index) - cuts_->begin()) - 1;
    if (block_ > 0) return static_cast<int>(index / block_ % parts_);
    const int64_t least = extent_ / parts_;
    const int64_t longer_parts = extent_ % parts_;
    if (index < longer_parts * (least + 1)) return static_cast<int>(index / (least + 1));
    return static_cast<int>((index - longer_parts) / least);
}

std::vector<Overlap> Axis::outgoing(int part, const Axis& next) const {
    return block_ > 0 ? cyclic_overlaps(part, next) : contiguous_overlaps(part, next, true);
}

std::vector<Overlap> Axis::incoming(int part, const Axis& previous) const {
    return block_ > 0 ? cyclic_overlaps(part, previous) : contiguous_overlaps(part, previous, false);
}

Range Axis::owned_range(int part) const {
    const Range inner = range(part);
    const int64_t below = inner.first == 0 ? ghost_ : 0;
    const int64_t above = inner.end() == extent_ ? ghost_ : 0;
    return {inner.first - below, below + inner.count + above};
}

Range Axis::stored_range(int part) const {
    const Range inner = range(part);
    return {inner.first - ghost_, inner.count + 2 * ghost_};
}

std::vector<Overlap> Axis::contiguous_overlaps(int part, const Axis& other, bool is_sender) const {
    std::vector<Overlap> overlaps;
    if (range(part).count == 0) return overlaps;
    // One side's ghosts reach beyond its range, so the peers are those within that distance of this part's.
    const Range reach = stored_range(part);
    const Range mine = is_sender ? owned_range(part) : reach;
    for (int64_t index = std::max<int64_t>(reach.first, 0); index < std::min(reach.end(), extent_);) {
        const int peer = other.owner(index);
        const Range theirs = is_sender ? other.stored_range(peer) : other.owned_range(peer);
        const int64_t first = std::max(mine.first, theirs.first);
        overlaps.push_back({peer, Span::whole(first - reach.first, std::min(mine.end(), theirs.end()) - first)});
        index = other.range(peer).end();
    }
    return overlaps;
}

// This part's k-th block is the axis's block `part + k * parts`, whose owner on the other axis repeats with a period.
std::vector<Overlap> Axis::cyclic_overlaps(int part, const Axis& other) const {
    const int64_t count = range(part).count;
    const int64_t blocks = (count + block_ - 1) / block_;
    const int64_t period = std::min<int64_t>(other.parts_ / std::gcd(parts_, other.parts_), blocks);
    const int64_t stride = period * block_;
    std::vector<Overlap> overlaps;
    for (int64_t k = 0; k < period; ++k) {
        const int64_t rest = count - k * block_;
        const int64_t common = rest / stride * block_ + std::min(rest % stride, block_);
        const Span span = period == 1 ? Span::whole(0, count) : Span{k * block_, common, block_, stride};
        overlaps.push_back({static_cast<int>((part + k * parts_) % other.parts_), span});
    }
    return overlaps;
}

// Each rank answers, for every cut, with the end of those of its items that lie before it. That rises with the cut,
// so the highest answers rise too, however the sums were rounded.
Cuts weighted_cuts(const std::vector<double>& sums, int rank, Range items, const std::function<double(int64_t)>& weight,
                   int new_size) {
    const double per_part = std::accumulate(sums.begin(), sums.end(), 0.0) / new_size;
    double weight_before = std::accumulate(sums.begin(), sums.begin() + rank, 0.0);
    Cuts cuts(static_cast<size_t>(new_size) + 1);
    int part = 0;
    int64_t placed_end = 0;
    for (int64_t item = items.first; item < items.end(); ++item) {
        const double own = weight(item);
        while (part + 1 < new_size && weight_before + own / 2 >= per_part * (part + 1)) cuts[++part] = placed_end;
        weight_before += own;
        placed_end = item + 1;
    }
    while (part < new_size) cuts[++part] = placed_end;
    return cuts;
}

}  // namespace ductile::layout
