#include "verify/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace ductile::verify {

Judge::Judge(const Request& request, const Baseline& baseline, const Run& reference, const Run& run,
             OtherSize other_size)
    : request_(request),
      baseline_(baseline),
      reference_(reference),
      run_(run),
      other_size_(std::move(other_size)),
      is_exact_(!run.plan.resizes() && !baseline.has_rounding() && !run.plan.script.polling_rank) {}

std::optional<Mismatch> Judge::first_mismatch() {
    const snapshot::Script& script = run_.plan.script;
    const Step crossing = script.polling_rank ? 0 : script.crossings.front();
    std::optional<Mismatch> on_arrival;
    Step last_equal = 0;
    for (const Step step : script.samples) {
        const Sample expected(reference_.folder, step);
        const Sample actual(run_.folder, step);
        if (step < crossing) continue;
        require_fit(actual, run_, step);
        if (!expected.is_complete() || !actual.is_complete()) continue;
        std::optional<Mismatch> mismatch = compare_samples(expected, actual, step);
        if (!is_exact_ && step > crossing + 1 && (mismatch || step == script.samples.back()) && is_amplified(step)) {
            is_stable_ = false;
            notes_.insert(fmt::format("undisturbed runs at two sizes drift apart, so where data has moved, {}",
                                      script.polling_rank ? "it was not compared" : "only the next step was compared"));
            break;
        }
        ++samples_compared_;
        if (mismatch && on_arrival) break;
        if (mismatch) mismatch->last_equal = last_equal;
        // What the next step puts right again, such as a work array, was no part of the state.
        if (mismatch && std::ranges::find(script.crossings, step) == script.crossings.end()) return mismatch;
        on_arrival = std::move(mismatch);
        last_equal = step;
    }
    return on_arrival;
}

std::optional<Mismatch> Judge::compare_samples(const Sample& expected, const Sample& actual, Step step) {
    std::vector<std::string> names = expected.names();
    std::erase_if(names, [this](const std::string& name) { return request_.ignored.contains(name); });
    // Whether anything has moved decides on all names. Later on, a placement may differ because the results do.
    if (samples_compared_ == 0 || std::ranges::count(run_.plan.script.crossings, step) > 0) {
        is_exact_ = is_exact_ && std::ranges::none_of(names, [&](const std::string& name) {
                        return actual.has(name) && expected.placement(name) != actual.placement(name);
                    });
    }
    std::optional<Mismatch> mismatch;
    // The largest array says most about the cause.
    std::ranges::stable_sort(names, std::greater<>(), [&](const std::string& name) { return expected.bytes(name); });
    for (const std::string& name : names) {
        const std::optional<Difference> difference = compare_name(name, expected, actual, step);
        if (difference && mismatch) mismatch->other_names.push_back(name);
        if (difference && !mismatch) mismatch = {.step = step, .name = name, .difference = *difference};
    }
    return mismatch;
}

std::optional<Difference> Judge::compare_name(const std::string& name, const Sample& expected, const Sample& actual,
                                              Step step) {
    if (!actual.has(name)) {
        return Difference{"it is no longer tracked or saved", std::numeric_limits<double>::infinity()};
    }
    const Noise& noise = baseline_.noise_of(name);
    if (is_exact_) return compare(expected.array(name), actual.array(name), noise, std::nullopt);
    std::optional<Difference> difference = compare(expected.array(name), actual.array(name), noise, request_.tolerance);
    const std::optional<Difference> natural = difference ? between_sizes(name, step) : std::nullopt;
    if (!natural || difference->is_permutation) return difference;

    if (natural->has_other_cells || expected.array(name).kind == Array::Kind::packed) {
        notes_.insert(
            fmt::format("\"{}\" has another form at each size, and was not compared once it had moved", name));
        return std::nullopt;
    }
    Tolerance lenient = request_.tolerance;
    lenient.least_scale = std::max(largest_number(expected.array(name)), baseline_.largest_number() / 1000);
    if (compare(expected.array(name), actual.array(name), noise, lenient)) return difference;
    notes_.insert(
        fmt::format("\"{}\" has values near zero that depend on the size; they were measured by the largest", name));
    return std::nullopt;
}

std::optional<Difference> Judge::between_sizes(const std::string& name, Step step, double tightening) {
    const Run* const other = other_size_();
    if (other == nullptr) return std::nullopt;
    const Sample one(reference_.folder, step);
    const Sample two(other->folder, step);
    if (!one.has(name) || !two.has(name)) return std::nullopt;
    const Tolerance tolerance{request_.tolerance.of_doubles / tightening, request_.tolerance.of_floats / tightening};
    return compare(one.array(name), two.array(name), baseline_.noise_of(name), tolerance);
}

bool Judge::is_amplified(Step step) {
    // A run that has crossed is one more draw of the same rounding errors, and may well lie further off.
    constexpr double margin = 20;
    const Run* const other = other_size_();
    if (other == nullptr) return false;
    if (other->steps() != reference_.steps()) return true;
    return std::ranges::any_of(baseline_.compared(), [&](const std::string& name) {
        const std::optional<Difference> natural = between_sizes(name, step, margin);
        return natural && !natural->has_other_cells;
    });
}

bool Judge::is_a_step_ahead() {
    const Step step = run_.plan.script.crossings.front();
    const Sample actual(run_.folder, step);
    const auto distance = [&](const Sample& expected) {
        return std::ranges::count_if(baseline_.compared(), [&](const std::string& name) {
            return !expected.has(name) || !actual.has(name) ||
                   compare(expected.array(name), actual.array(name), baseline_.noise_of(name), request_.tolerance);
        });
    };
    return distance(Sample(reference_.folder, step + 1)) < distance(Sample(reference_.folder, step));
}

}  // namespace ductile::verify
