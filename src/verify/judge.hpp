#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "verify/baseline.hpp"
#include "verify/finding.hpp"

namespace ductile::verify {

/// Compares the samples of a run that has crossed with those of an undisturbed run at the size that it began with.
///
/// The data must be equal bit for bit, unless the crossing has given it to other ranks or put it in another order. Sums
/// are then rounded differently, and the tolerance holds. Many programs amplify rounding errors, so the step after the
/// crossing always counts, and later ones only where undisturbed runs at two sizes still agree.
class Judge {
public:
    /// Gives an undisturbed run at other sizes than the reference, or null if there can be none.
    using OtherSize = std::function<const Run*()>;

    Judge(const Request& request, const Baseline& baseline, const Run& reference, const Run& run, OtherSize other_size);

    /// Throws a Finding where the run's data could not cross.
    std::optional<Mismatch> first_mismatch();

    // These tell about the samples that `first_mismatch` has looked at.

    bool is_exact() const { return is_exact_; }
    /// Whether the end of the run can still be compared.
    bool is_stable() const { return is_stable_; }
    size_t samples_compared() const { return samples_compared_; }
    const std::set<std::string>& notes() const { return notes_; }

    /// Whether the first sample after the first crossing is more like the reference's next step than like its own.
    bool is_a_step_ahead();
    /// How undisturbed runs at two sizes differ in that name. Nothing also where there are no such runs.
    std::optional<Difference> between_sizes(const std::string& name, Step step, double tightening = 1);

private:
    std::optional<Mismatch> compare_samples(const Sample& expected, const Sample& actual, Step step);
    std::optional<Difference> compare_name(const std::string& name, const Sample& expected, const Sample& actual,
                                           Step step);
    bool is_amplified(Step step);

    const Request& request_;
    const Baseline& baseline_;
    const Run& reference_;
    const Run& run_;
    OtherSize other_size_;
    bool is_exact_;
    bool is_stable_ = true;
    size_t samples_compared_ = 0;
    std::set<std::string> notes_;
};

}  // namespace ductile::verify
