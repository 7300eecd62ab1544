#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verify/finding.hpp"
#include "verify/numbers.hpp"
#include "verify/request.hpp"
#include "verify/run.hpp"
#include "verify/sample.hpp"

namespace ductile::verify {

/// What the samples of two undisturbed runs say about the program's data.
class Baseline {
public:
    /// Throws a Finding for data that could not cross, and for replicated values that are not.
    Baseline(const Request& request, const Run& run, const Run& twin);

    /// For an undisturbed run at other sizes, where ranks may differ that were alike by symmetry. Throws a Finding.
    void check_copies_in(const Run& run);

    /// The names that count, wholly or in part.
    std::vector<std::string> compared() const;
    const Noise& noise_of(const std::string& name) const;
    /// Whether the undisturbed runs differ in their rounding.
    bool has_rounding() const;
    /// Whether so much has been set aside that the rest proves nothing.
    bool is_mostly_noise() const;
    /// The arrays that never change, if nothing else does either but counters. Otherwise none.
    std::vector<std::string> still_beside_counters() const;
    size_t bytes() const;
    double largest_number() const { return largest_number_; }

    /// Replicated values that only rank 0 has.
    std::vector<std::string> one_sided() const { return names_where(&Facts::is_one_sided); }
    /// Tracked arrays that are the same at all steps, and not declared constant.
    std::vector<std::string> frozen() const { return names_where(&Facts::is_frozen); }
    std::vector<std::string> notes() const;

private:
    struct Facts {
        Noise noise;
        size_t bytes = 0;
        bool is_one_sided = false;
        bool is_still = false;   ///< An array that never changes, and is not declared constant.
        bool is_frozen = false;  ///< Such an array that is tracked.
        bool computes = false;   ///< It changes, and not just as a counter.
        bool has_equal_copies = false;
    };

    void learn(const std::string& name, const Sample& sample, const Sample& twin);
    void watch_over_time(const std::string& name, const Run& run, const Run& twin);
    void check_copies(const std::string& name, const Run& run, const Run& twin);
    std::vector<std::string> names_where(bool Facts::*fact) const;

    const Request& request_;
    std::map<std::string, Facts> facts_;
    double largest_number_ = 0;
};

/// Throws a Finding where a rank has found its data unfit.
void require_fit(const Sample& sample, const Run& run, Step step);

}  // namespace ductile::verify
