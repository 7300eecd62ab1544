#pragma once

// Compares what programs write for people. A value is a word with a digit in it, and the pattern of a line is the line
// without its values. Lines of one pattern form a table, whose columns can be set aside one by one.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace ductile::verify {

/// What an undisturbed run writes, less what differs between such runs.
class ExpectedText {
public:
    explicit ExpectedText(std::string text) : text_(std::move(text)) {}

    /// Sets aside where another undisturbed run's text differs, by more than `tolerance` if there is one.
    void learn(std::string_view other, std::optional<double> tolerance = std::nullopt);
    bool has_noise() const { return !noisy_columns_.empty() || !irregular_.empty(); }
    /// Whether anything is left to compare.
    bool has_substance() const;

    /// For a file: it must have the same lines. Gives the first that differs, in words. With a tolerance, numbers may
    /// also differ by one in their last digit.
    std::optional<std::string> compare(std::string_view actual, std::optional<double> tolerance) const;
    /// For standard output, where a program may say anything about its run. Finds only a value that is no timing, in a
    /// line that is there as often as before, and that is another after that many crossings.
    std::optional<std::string> find_changed_result(std::string_view actual, size_t crossings,
                                                   std::optional<double> tolerance) const;
    /// Whether that looks at any value of four digits or more.
    bool has_result() const;

private:
    std::set<size_t> noisy_columns_of(const std::string& pattern) const;

    std::string text_;
    std::map<std::string, std::set<size_t>> noisy_columns_;  ///< By pattern.
    std::set<std::string> irregular_;                        ///< Patterns whose number of lines varies.
};

}  // namespace ductile::verify
