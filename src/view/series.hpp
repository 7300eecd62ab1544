#pragma once

#include <vector>

namespace ductile::view {

/// A stretch of time, in seconds since 1970.
struct Span {
    double begin = 0;
    double end = 0;

    double seconds() const { return end - begin; }
};

/// A count that changes in steps, and is 0 before the first.
class Series {
public:
    /// Times must not fall.
    void set(double time, int value);

    int last() const { return steps_.empty() ? 0 : steps_.back().value; }
    /// The count times the seconds for which it held.
    double integral(Span span) const;
    /// Cuts the span into as many equal parts as there are columns, and adds the mean over each part to its column.
    /// However often the count changes, the area stays true.
    void add_means(Span span, std::vector<double>& columns) const;

private:
    struct Step {
        double time = 0;
        int value = 0;
    };
    std::vector<Step> steps_;
};

}  // namespace ductile::view
