#pragma once

#include <string>
#include <vector>

#include "verify/baseline.hpp"
#include "verify/finding.hpp"
#include "verify/judge.hpp"

namespace ductile::verify {

/// Guesses why a run that has crossed went wrong. Each guess ends with what to do about it.
struct Evidence {
    const Baseline& baseline;
    const Run& reference;
    const Run* twin;  ///< A second undisturbed run with the same samples, or null.
    const Run& run;

    std::string cause_of(const Mismatch& mismatch, Judge& judge) const;
    /// For a crash, a hang, another number of steps or other output. `step` is the last that may tell anything.
    std::string cause_after_crossing(Step step) const;
    /// "`sum` (is 0, should be 45)", for static variables that the crossing before that step has changed. With
    /// `only_lasting`, without those that the next step puts right.
    std::vector<std::string> changed_variables(Step step, bool only_lasting = false) const;

private:
    bool is_like(const std::string& name, Step step, Step reference_step) const;
    /// Whether the undisturbed run never changes it.
    bool stands_still(const std::string& name) const;
};

extern const char* const other_decomposition;

/// As the source code has it: `__solver_MOD_dt` is "dt of the module solver".
std::string spell_symbol(std::string symbol);

}  // namespace ductile::verify
