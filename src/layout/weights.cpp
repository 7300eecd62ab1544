#include "layout/weights.hpp"

#include <numeric>

namespace ductile::layout {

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
