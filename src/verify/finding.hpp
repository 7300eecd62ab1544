#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/numbers.hpp"
#include "verify/run.hpp"

namespace ductile::verify {

/// Why a program does not pass. The verification ends by throwing one.
struct Finding {
    std::string headline;
    std::vector<std::string> details;
    std::string cause;  ///< The likely one, with the next step; or empty.
};

/// The first data of a run that is not the undisturbed run's.
struct Mismatch {
    Step step = 0;
    Step last_equal = 0;  ///< The sample before; 0 for none.
    std::string name;
    Difference difference;
    std::vector<std::string> other_names;  ///< Which differ at the same step.
};

/// "at step 7", "at the end".
std::string spell_step(Step step);
/// The crossing of the run that came last before that step: "a handover at step 7".
std::string spell_crossing(const Run& run, Step step);
Step crossing_before(const Run& run, Step step);
/// "\"u\", \"v\" and 3 more".
std::string quote_names(std::vector<std::string> names);

/// Whether an error of the library says that a tracked object has the wrong size, or is gone.
bool is_about_memory(const std::string& error);

/// Whether its last words are those of glibc, gfortran or NumPy about an array that is too short.
bool has_overrun(const Run& run);

/// For a run that has failed, been refused or hung.
Finding explain_end(const Run& run);
/// Nothing where all ranks have made equally many steps.
std::optional<Finding> find_unequal_calls(const Run& run);
/// For what a rank has found wrong with its own data.
Finding explain_bad_data(const Run& run, Step step, const std::string& error);

}  // namespace ductile::verify
