#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verify/numbers.hpp"
#include "verify/request.hpp"
#include "verify/run.hpp"
#include "verify/text.hpp"

namespace ductile::verify {

struct OutputMismatch {
    std::string subject;  ///< "the file log"
    std::string detail;
};

/// What undisturbed runs write: the files that --compare names, and standard output.
class Outputs {
public:
    /// The runs are alike, and must outlive it. Throws a Finding for a pattern of --compare that gives nothing.
    Outputs(const Request& request, const Run& run, std::vector<const Run*> twins);

    /// The files of which anything counts.
    const std::vector<std::string>& compared() const { return compared_; }
    const std::set<std::string>& notes() const { return notes_; }

    /// Whether standard output has a number that counts, and that is precise enough to be a result.
    bool prints_a_result() const;

    /// For a run whose data was equal bit for bit.
    std::optional<OutputMismatch> compare_exactly(const Run& run) const;
    /// For one whose data has moved. What depends on the size, as `other_size` shows it, is set aside too.
    std::optional<OutputMismatch> compare_roughly(const Run& run, const Run* other_size);

private:
    struct Comparison {
        std::optional<std::string> difference;
        bool has_noise = false;
        bool has_substance = false;
    };
    Comparison compare_file(const std::string& name, const Run& run, std::optional<Tolerance> tolerance,
                            const Run* other_size) const;

    ExpectedText expected_output() const;
    std::optional<OutputMismatch> compare_output(const Run& run, std::optional<double> tolerance,
                                                 const Run* other_size) const;

    const Request& request_;
    const Run& run_;
    std::vector<const Run*> twins_;
    std::vector<std::string> compared_;
    std::set<std::string> notes_;
};

}  // namespace ductile::verify
