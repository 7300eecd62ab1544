#include "layout/distribution.hpp"

#include <algorithm>
#include <utility>

namespace ductile::layout {
namespace {

std::vector<int> divisors_of(int number) {
    std::vector<int> divisors;
    for (int low = 1; low <= number / low; ++low) {
        if (number % low != 0) continue;
        divisors.push_back(low);
        if (low != number / low) divisors.push_back(number / low);
    }
    std::ranges::sort(divisors);
    return divisors;
}

/// Lower is better.
std::pair<int64_t, long double> cost_of(const std::vector<int>& parts, const std::vector<int64_t>& extents) {
    int64_t busy = 1;
    long double surface = 0;
    for (size_t axis = 0; axis < parts.size(); ++axis) {
        busy *= std::min<int64_t>(parts[axis], extents[axis]);
        int64_t face = 1;
        for (size_t other = 0; other < parts.size(); ++other) face *= other == axis ? 1 : extents[other];
        surface += static_cast<long double>(face) * (parts[axis] - 1);
    }
    return {-busy, surface};
}

}  // namespace

Share Distribution::share(int rank) const {
    Share share;
    if (rank == no_rank) return share;
    for (size_t axis = axes.size(); axis-- > 0;) {
        share.parts.at(axis) = axes[axis].parts();
        share.coords.at(axis) = rank % axes[axis].parts();
        share.ranges.at(axis) = axes[axis].range(share.coords.at(axis));
        rank /= axes[axis].parts();
    }
    return share;
}

int64_t Distribution::stored_bytes(int rank) const {
    if (rank == no_rank) return 0;
    const Share place = share(rank);
    int64_t bytes = item_bytes;
    for (size_t axis = 0; axis < axes.size(); ++axis) bytes *= axes[axis].stored(place.coords.at(axis));
    return bytes;
}

// Snapshots do not store the process grid, so another choice here would need another format.
std::vector<int> choose_process_grid(int size, const std::vector<int64_t>& extents,
                                     const std::vector<int64_t>& max_parts) {
    std::vector<int> best;
    const auto consider = [&](std::vector<int> parts) {
        for (size_t axis = 0; axis < parts.size(); ++axis) {
            const int64_t limit = axis < extents.size() ? max_parts[axis] : 1;
            if (limit != 0 && parts[axis] > limit) return;
        }
        parts.resize(extents.size());
        if (best.empty() || cost_of(parts, extents) < cost_of(best, extents)) best = std::move(parts);
    };
    const std::vector<int> divisors = divisors_of(size);
    for (const int first : divisors) {
        for (const int second : divisors) {
            if (size / first % second == 0) consider({first, second, size / first / second});
        }
    }
    return best;
}

}  // namespace ductile::layout
