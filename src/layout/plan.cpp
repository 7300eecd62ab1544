#include "layout/plan.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

namespace ductile::layout {
namespace {

using FindOverlaps = std::vector<Overlap> (Axis::*)(int, const Axis&) const;

Region region_of(const Distribution& own, const Share& share, const std::array<Span, max_dims>& spans) {
    const size_t dims = own.axes.size();
    Region region;
    int64_t pitch = own.item_bytes;
    for (size_t level = 0; level < dims; ++level) {
        const size_t axis = own.column_major ? level : dims - 1 - level;
        const Span& span = spans.at(axis);
        if (level == 0) {
            region.bytes = {span.offset * pitch, span.count * pitch, span.run * pitch, span.stride * pitch};
        } else {
            (level == 1 ? region.rows : region.planes) = span;
            (level == 1 ? region.row_pitch : region.plane_pitch) = pitch;
        }
        pitch *= own.axes[axis].stored(share.coords.at(axis));
    }
    return region;
}

/// Two ranks have in common the product of what they have in common along each axis.
std::vector<Transfer> transfers_of(const Distribution& own, int rank, const Distribution& other, FindOverlaps find) {
    if (rank == no_rank) return {};
    const Share share = own.share(rank);
    std::array<std::vector<Overlap>, max_dims> overlaps;
    std::array<int, max_dims> parts{1, 1, 1};
    overlaps.fill({Overlap{}});
    for (size_t axis = 0; axis < own.axes.size(); ++axis) {
        overlaps.at(axis) = (own.axes[axis].*find)(share.coords.at(axis), other.axes[axis]);
        parts.at(axis) = other.axes[axis].parts();
    }
    std::vector<Transfer> transfers;
    transfers.reserve(overlaps[0].size() * overlaps[1].size() * overlaps[2].size());
    for (const Overlap& x : overlaps[0]) {
        for (const Overlap& y : overlaps[1]) {
            for (const Overlap& z : overlaps[2]) {
                const int peer = (x.part * parts[1] + y.part) * parts[2] + z.part;
                transfers.push_back({peer, region_of(own, share, {x.span, y.span, z.span})});
            }
        }
    }
    return transfers;
}

Region extract(std::vector<Transfer>& transfers, int peer) {
    const auto found = std::ranges::find(transfers, peer, &Transfer::peer);
    if (found == transfers.end()) return {};
    const Region region = found->region;
    transfers.erase(found);
    return region;
}

Plan with_kept_apart(Plan plan, Ranks ranks) {
    plan.kept_from = extract(plan.sends, ranks.after);
    plan.kept_to = extract(plan.receives, ranks.before);
    return plan;
}

int64_t lay_end_to_end(const std::vector<Portion>& portions, std::vector<Transfer>& transfers) {
    int64_t offset = 0;
    for (const Portion& portion : portions) {
        if (portion.bytes > 0) transfers.push_back({portion.peer, Region::whole(offset, portion.bytes)});
        offset += portion.bytes;
    }
    return offset;
}

/// Even counts. The odd items go first to ranks that have one to spare anyway.
std::vector<int64_t> balanced_counts(const std::vector<int64_t>& present, int64_t total) {
    const int64_t least = total / std::ssize(present);
    int64_t odd = total % std::ssize(present);
    std::vector<int64_t> counts(present.size(), least);
    for (const bool has_spare : {true, false}) {
        for (size_t rank = 0; rank < present.size() && odd > 0; ++rank) {
            if ((present[rank] > least) != has_spare) continue;
            ++counts[rank];
            --odd;
        }
    }
    return counts;
}

template <class Count>
Distribution end_to_end(size_t parts, int64_t item_bytes, Count count_of) {
    auto cuts = std::make_shared<Cuts>(parts + 1);
    for (size_t part = 0; part < parts; ++part) (*cuts)[part + 1] = (*cuts)[part] + count_of(part);
    return {{Axis::cut(std::move(cuts))}, item_bytes};
}

}  // namespace

bool Plan::fits_one_buffer() const {
    return kept_from.size() > 0 && kept_from.is_contiguous() && kept_to.is_contiguous() &&
           kept_from.first() == kept_to.first() && (sends.empty() || receives.empty());
}

void Plan::shift(int64_t old_header, int64_t new_header) {
    old_bytes += old_header;
    new_bytes += new_header;
    kept_from.bytes.offset += old_header;
    kept_to.bytes.offset += new_header;
    for (Transfer& send : sends) send.region.bytes.offset += old_header;
    for (Transfer& receive : receives) receive.region.bytes.offset += new_header;
}

Plan plan_move(const Distribution& from, const Distribution& to, Ranks ranks) {
    return with_kept_apart({.old_bytes = from.stored_bytes(ranks.before),
                            .new_bytes = to.stored_bytes(ranks.after),
                            .sends = transfers_of(from, ranks.before, to, &Axis::outgoing),
                            .receives = transfers_of(to, ranks.after, from, &Axis::incoming)},
                           ranks);
}

Plan plan_portions(const std::vector<Portion>& outgoing, const std::vector<Portion>& incoming, Ranks ranks) {
    Plan plan;
    plan.old_bytes = lay_end_to_end(outgoing, plan.sends);
    plan.new_bytes = lay_end_to_end(incoming, plan.receives);
    return with_kept_apart(std::move(plan), ranks);
}

// All surpluses end to end are one block array, and all deficits are the same array with other boundaries.
Plan plan_balance(const std::vector<int64_t>& counts, const std::vector<int>& new_ranks, int new_size,
                  int64_t item_bytes, Ranks ranks) {
    std::vector<int64_t> kept(static_cast<size_t>(new_size));
    for (size_t rank = 0; rank < counts.size(); ++rank) {
        if (new_ranks[rank] != no_rank) kept[new_ranks[rank]] = counts[rank];
    }
    const std::vector<int64_t> wanted = balanced_counts(kept, std::reduce(counts.begin(), counts.end()));
    for (size_t rank = 0; rank < kept.size(); ++rank) kept[rank] = std::min(kept[rank], wanted[rank]);
    const auto kept_by = [&kept](int new_rank) { return new_rank == no_rank ? 0 : kept[new_rank]; };

    const auto surplus = [&](size_t rank) { return counts[rank] - kept_by(new_ranks[rank]); };
    const auto deficit = [&](size_t rank) { return wanted[rank] - kept[rank]; };
    Plan plan =
        plan_move(end_to_end(counts.size(), item_bytes, surplus), end_to_end(kept.size(), item_bytes, deficit), ranks);
    const int64_t kept_bytes = kept_by(ranks.after) * item_bytes;
    plan.shift(kept_bytes, kept_bytes);
    plan.kept_from = plan.kept_to = Region::whole(0, kept_bytes);
    return plan;
}

std::vector<Portion> spill(const std::vector<int64_t>& counts, const std::vector<int>& new_ranks, int new_size,
                           int64_t item_bytes, int old_rank) {
    if (old_rank == no_rank) return {};
    if (new_ranks[old_rank] != no_rank) return {{new_ranks[old_rank], counts[old_rank] * item_bytes}};
    constexpr int64_t least_bytes = int64_t{64} << 10;  // A small array is not worth a message to every rank.
    const int64_t level = std::max(std::reduce(counts.begin(), counts.end()) / new_size + 1, least_bytes / item_bytes);
    std::vector<int64_t> room(static_cast<size_t>(new_size), level);
    int64_t ahead = 0;  // The items of earlier leavers.
    for (int rank = 0; rank < std::ssize(counts); ++rank) {
        if (new_ranks[rank] != no_rank) room[new_ranks[rank]] = std::max<int64_t>(level - counts[rank], 0);
        if (new_ranks[rank] == no_rank && rank < old_rank) ahead += counts[rank];
    }
    std::vector<Portion> portions;
    for (int64_t rank = 0, left = counts[old_rank]; left > 0; ++rank) {
        const int64_t taken = std::min(ahead, room[rank]);
        const int64_t given = std::min(left, room[rank] - taken);
        if (given > 0) portions.push_back({static_cast<int>(rank), given * item_bytes});
        ahead -= taken;
        left -= given;
    }
    return portions;
}

}  // namespace ductile::layout
