#pragma once

#include <deque>
#include <set>
#include <string>

#include "verify/baseline.hpp"
#include "verify/outputs.hpp"
#include "verify/runner.hpp"

namespace ductile::verify {

/// The undisturbed runs. All of it throws a Finding for a program that is wrong without any crossing.
///
/// The first run counts the steps. Two more take samples, and one of those loses time, so that timings show as noise.
class References {
public:
    References(const Request& request, Runner& runner);

    const Run& first() const { return run_; }
    const Run& twin() const { return twin_; }
    const Baseline& baseline() const { return baseline_; }
    Outputs& outputs() { return outputs_; }
    /// The steps at which to cross. In a program that is not in lock step, they are calls of ductile_resize_pending.
    std::vector<Step> crossings(const Run& run) const;
    /// The run at other sizes of that number, from 0 on; null where the program has no more that it runs at.
    const Run* other(size_t number);
    std::set<std::string> notes() const;

private:
    Run count_steps();
    Run sample(bool loses_time);
    Run require_sound(Run run) const;
    void try_sizes(const Sizes& sizes);
    void note_refusal(const Run& run);

    const Request& request_;
    Runner& runner_;
    std::set<std::string> notes_;
    std::deque<Sizes> untried_;
    Run counted_;
    Run twin_;
    Run run_;
    Baseline baseline_;
    Outputs outputs_;
    std::deque<Run> others_;
};

/// The first rank that calls ductile_resize_pending, in a run without steps.
std::optional<int> polling_rank_of(const Run& run);

}  // namespace ductile::verify
