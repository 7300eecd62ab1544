#include "view/series.hpp"

#include <algorithm>

namespace ductile::view {

void Series::set(double time, int value) {
    if (value != last()) steps_.push_back({time, value});
}

double Series::integral(Span span) const {
    std::vector<double> mean(1);
    add_means(span, mean);
    return mean.front() * span.seconds();
}

void Series::add_means(Span span, std::vector<double>& columns) const {
    if (span.seconds() <= 0) return;
    const auto count = static_cast<double>(columns.size());
    const auto position = [&](double time) { return std::clamp((time - span.begin) / span.seconds(), 0., 1.) * count; };
    for (size_t i = 0; i < steps_.size(); ++i) {
        if (steps_[i].value == 0) continue;
        const double from = position(steps_[i].time);
        const double to = i + 1 < steps_.size() ? position(steps_[i + 1].time) : count;
        for (auto column = static_cast<size_t>(from); static_cast<double>(column) < to; ++column) {
            const auto left = static_cast<double>(column);
            columns[column] += steps_[i].value * (std::min(to, left + 1) - std::max(from, left));
        }
    }
}

}  // namespace ductile::view
