#include "jobfile/jsdl_elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"

namespace ductile::jobfile::jsdl {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Both ends belong to it.
struct Interval {
    double low = -infinity;
    double high = infinity;
};

/// `inwards` is the way to the next number, which is the end in place of an exclusive bound.
double read_bound(const Element& bound, double inwards) {
    const double value = to_number(word_of(bound));
    return is_true(bound, "exclusiveBound") ? std::nextafter(value, inwards) : value;
}

Interval read_exact(const Element& exact) {
    const double value = to_number(word_of(exact));
    const auto word = attribute(exact, "epsilon");
    const double epsilon = word ? to_number(*word) : 0;
    if (word && (epsilon < 0 || std::isinf(epsilon))) word->reject("is not a tolerance");
    return {value - epsilon, value + epsilon};
}

Interval between(const Element* lower, const Element* upper) {
    return {lower == nullptr ? -infinity : read_bound(*lower, infinity),
            upper == nullptr ? infinity : read_bound(*upper, -infinity)};
}

Interval read_range(const Element& range, Description& job) {
    Children bounds(range, job);
    const Element* const lower = bounds.one("LowerBound");
    const Interval interval = between(lower, bounds.one("UpperBound"));
    bounds.finish(Children::Unknown::refuse);
    if (interval.low > interval.high)
        refuse(range.place, "this Range is empty: its LowerBound is not below its UpperBound");
    return interval;
}

std::vector<Interval> read_intervals(const Element& range, Description& job) {
    if (range.children.empty() && !trim(range.text).empty()) {
        job.warn(range.place, range.name + " has a bare number, which is read as Exact");
        return {read_exact(range)};
    }
    std::vector<Interval> intervals;
    Children parts(range, job);
    for (const Element* exact : parts.all("Exact")) intervals.push_back(read_exact(*exact));
    for (const Element* part : parts.all("Range")) intervals.push_back(read_range(*part, job));
    const Element* const lower = parts.one("LowerBoundedRange");
    const Element* const upper = parts.one("UpperBoundedRange");
    const Interval both = between(lower, upper);
    if (lower != nullptr && upper != nullptr && both.low <= both.high) {
        // Whatever lies between the two is right under both readings.
        job.warn(range.place, range.name +
                                  " is read as what lies between its LowerBoundedRange and UpperBoundedRange, "
                                  "though by the standard the pair allows every number; write a Range");
        intervals.push_back(both);
    } else {
        if (lower != nullptr) intervals.push_back({.low = both.low});
        if (upper != nullptr) intervals.push_back({.high = both.high});
    }
    // As old versions of ARC write it.
    const Element* const least = parts.one("Min");
    const Element* const most = parts.one("Max");
    if (least != nullptr || most != nullptr) intervals.push_back(between(least, most));
    parts.finish(Children::Unknown::refuse);
    return intervals;
}

int clamped(double number) { return static_cast<int>(std::clamp<double>(number, 0, SizeSet::max_size + 1)); }

}  // namespace

SizeSet read_sizes(const Element& range, Description& job) {
    std::vector<SizeSet::Range> ranges;
    for (const auto& [low, high] : read_intervals(range, job))
        ranges.push_back({clamped(std::ceil(low)), clamped(std::floor(high))});
    SizeSet sizes = SizeSet::of_ranges(ranges);
    if (sizes.empty() && !ranges.empty()) {
        refuse(range.place, fmt::format("{} allows no whole number from 1 to {}", range.name, SizeSet::max_size));
    }
    return sizes;
}

std::optional<double> read_amount(const Element& range, Description& job) {
    std::optional<double> least;
    for (const auto& [low, high] : read_intervals(range, job)) {
        const double amount = low >= 1 ? low : high;
        if (amount != infinity) least = std::min(least.value_or(amount), amount);
    }
    return least;
}

std::optional<Element> write_sizes(std::string name, const SizeSet& sizes) {
    constexpr size_t most_parts = 256;
    std::vector<std::pair<int, int>> runs;
    for (auto size = sizes.at_least(1); size; size = sizes.at_least(*size + 1)) {
        if (runs.empty() || runs.back().second + 1 < *size) runs.emplace_back(*size, *size);
        runs.back().second = *size;
        if (runs.size() > most_parts) return std::nullopt;
    }
    // The schema fixes the order of the three kinds.
    Element range{.name = std::move(name)};
    if (const auto [first, last] = runs.back(); last == SizeSet::max_size && first < last) {
        range.add("jsdl:LowerBoundedRange", std::to_string(first));
        runs.pop_back();
    }
    for (const auto& [first, last] : runs) {
        if (first == last) range.add("jsdl:Exact", std::to_string(first));
    }
    for (const auto& [first, last] : runs) {
        if (first == last) continue;
        Element& part = range.add("jsdl:Range");
        part.add("jsdl:LowerBound", std::to_string(first));
        part.add("jsdl:UpperBound", std::to_string(last));
    }
    return range;
}

}  // namespace ductile::jobfile::jsdl
