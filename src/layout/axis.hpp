#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace ductile::layout {

/// The indices [first, first + count).
struct Range {
    int64_t first = 0;
    int64_t count = 0;
    int64_t end() const { return first + count; }
};

/// `count` indices from `offset` on, in runs of `run` whose starts lie `stride` apart. The last run may be short.
struct Span {
    int64_t offset = 0;
    int64_t count = 0;
    int64_t run = 1;
    int64_t stride = 1;

    static Span whole(int64_t offset, int64_t count) { return {offset, count, count, count}; }
    int64_t at(int64_t position) const { return offset + position / run * stride + position % run; }
};

/// What one part has in common with a part of another axis, as indices into its own storage.
struct Overlap {
    int part = 0;
    Span span;
};

/// Part i has the indices [cuts[i], cuts[i + 1]). They start at 0 and never fall.
using Cuts = std::vector<int64_t>;

/// How the indices [0, extent) of one dimension are shared among parts.
///
/// With ghosts, each part that is not empty stores that many more indices on either side. Those outside [0, extent)
/// are owned by the part at that end; the others are copies.
class Axis {
public:
    /// The first `extent % parts` parts have one index more, so empty parts come last.
    static Axis even(int64_t extent, int parts, int64_t ghost = 0);
    static Axis cut(std::shared_ptr<const Cuts> cuts);
    /// Blocks are dealt out in turn, from part 0 on.
    static Axis cyclic(int64_t extent, int parts, int64_t block);

    int parts() const { return parts_; }
    int64_t extent() const { return extent_; }
    /// Without ghosts. For a cyclic axis, only the count has a meaning.
    Range range(int part) const;
    /// With ghosts.
    int64_t stored(int part) const;
    int owner(int64_t index) const;

    /// What `part` owns of that which each part of `next` stores. Both axes have the same extent, ghosts and block.
    /// The cost follows the length of the result.
    std::vector<Overlap> outgoing(int part, const Axis& next) const;
    /// What `part` stores of that which each part of `previous` owns.
    std::vector<Overlap> incoming(int part, const Axis& previous) const;

private:
    Axis(int64_t extent, int parts) : extent_(extent), parts_(parts) {}
    Range owned_range(int part) const;
    Range stored_range(int part) const;
    std::vector<Overlap> contiguous_overlaps(int part, const Axis& other, bool is_sender) const;
    std::vector<Overlap> cyclic_overlaps(int part, const Axis& other) const;

    int64_t extent_;
    int parts_;
    int64_t ghost_ = 0;
    int64_t block_ = 0;  ///< 0 unless cyclic.
    std::shared_ptr<const Cuts> cuts_;
};

/// One old rank's contribution to the cuts that give `new_size` parts equal weight: an item goes to the part in which
/// the middle of its weight falls. The cuts are the highest of all old ranks' answers, one by one.
///
/// `sums` has each old rank's total weight, and they must not all be 0. `items` are those of `rank`.
Cuts weighted_cuts(const std::vector<double>& sums, int rank, Range items, const std::function<double(int64_t)>& weight,
                   int new_size);

}  // namespace ductile::layout
