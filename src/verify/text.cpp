#include "verify/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

using Words = std::initializer_list<std::string_view>;
using Values = std::vector<std::string_view>;

struct Line {
    size_t number = 0;
    std::string_view text;
    Values values;
};
using Table = std::vector<Line>;
using Tables = std::map<std::string, Table>;

Tables tables_of(std::string_view text) {
    constexpr std::string_view separators = " \t\r,;:=()[]{}<>|/\"'%";
    Tables tables;
    size_t number = 0;
    for (const std::string_view whole : split(text, '\n')) {
        Line line{++number, trim(whole)};
        std::string pattern;
        for (size_t at = whole.find_first_not_of(separators); at < whole.size();) {
            const std::string_view word = whole.substr(at, whole.find_first_of(separators, at) - at);
            const bool is_value = word.find_first_of("0123456789") != std::string_view::npos;
            if (is_value) line.values.push_back(word);
            pattern.append(is_value ? "0" : word).push_back(' ');
            at = whole.find_first_not_of(separators, at + word.size());
        }
        if (!pattern.empty()) tables[pattern].push_back(std::move(line));
    }
    return tables;
}

bool mentions(std::string_view pattern, Words words) {
    const std::string lower = ' ' + lower_case(pattern);
    return std::ranges::any_of(words, [&](std::string_view word) { return contains(lower, word); });
}

bool is_about_epochs(std::string_view pattern) {
    return mentions(pattern, {"epoch", "resiz", "resum", "restart", "restor", "recover", "member", "newcomer"});
}

/// A coarse timing may be the same in all undisturbed runs, so its label counts too. So does that of an epoch.
std::set<size_t> labelled_as_noise(std::string_view pattern) {
    const Values words = split_words(pattern);
    std::set<size_t> columns;
    size_t column = 0;
    for (size_t at = 0; at < words.size(); ++at) {
        if (words[at] != "0") continue;
        const bool has_label =
            at > 0 && mentions(words[at - 1], {"wall", "elapsed", "cpu", " took", "seconds", "epoch"});
        const bool has_unit = at + 1 < words.size() &&
                              mentions(std::string(words[at + 1]) + ' ', {" s ", " ms ", " us ", " sec ", " seconds "});
        if (has_label || has_unit) columns.insert(column);
        ++column;
    }
    return columns;
}

/// The most significant digits that any value of the column has.
size_t digits_in(const Table& table, size_t column) {
    size_t most = 0;
    for (const Line& line : table) {
        std::string digits(line.values[column]);
        if (contains(digits, ".")) digits.resize(std::min(digits.find_first_of("eEdD"), digits.size()));
        std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
        const size_t first = digits.find_first_not_of('0');
        if (first != std::string::npos) most = std::max(most, digits.find_last_not_of('0') - first + 1);
    }
    return most;
}

bool is_about_time(std::string_view text) { return mentions(text, {"time", "clock", " sec", " rate", "speed"}); }

/// The columns of standard output that count. Beside a time, as in "time 0.5 energy 1.2345678", that is only a value
/// with a label of its own, and with more digits than a timing could have alike in all undisturbed runs.
std::vector<size_t> result_columns(std::string_view pattern, const Table& table, const std::set<size_t>& noisy) {
    if (is_about_epochs(pattern) || mentions(pattern, {"memory", "process"})) return {};
    const bool has_time = !noisy.empty() || is_about_time(pattern);
    std::vector<size_t> columns;
    size_t column = 0;
    std::string label;
    for (const std::string_view word : split_words(pattern)) {
        if (word != "0") {
            label.append(word).push_back(' ');
            continue;
        }
        const bool has_own_label = !label.empty() && !is_about_time(label) &&
                                   !is_one_of(lower_case(trim(label)), {"min", "max", "avg", "mean", "total"});
        if (!has_time || (has_own_label && !noisy.contains(column) && digits_in(table, column) >= 6))
            columns.push_back(column);
        label.clear();
        ++column;
    }
    return columns;
}

struct PrintedNumber {
    double value = 0;
    double last_digit = 0;  ///< What that is worth; 0 in a whole number.
};

std::optional<PrintedNumber> printed_number(std::string_view word) {
    std::string text = lower_case(word);
    std::ranges::replace(text, 'd', 'e');  // Fortran's exponent.
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (*end != '\0' || text.find('x') != std::string::npos || !std::isfinite(value)) return std::nullopt;
    const size_t point = text.find('.');
    const size_t exponent = std::min(text.find('e'), text.size());
    if (point > exponent) return PrintedNumber{value};
    const double power = exponent < text.size() ? std::strtod(&text[exponent + 1], nullptr) : 0;
    return PrintedNumber{value, std::pow(10, power - static_cast<double>(exponent - point - 1))};
}

bool are_alike(std::string_view one, std::string_view other, std::optional<double> tolerance, double scale) {
    if (one == other) return true;
    const auto first = printed_number(one);
    const auto second = printed_number(other);
    if (!tolerance || !first || !second) return false;
    const double last_digit = std::min(first->last_digit, second->last_digit);
    return std::abs(first->value - second->value) <= std::max(*tolerance * scale, 1.5 * last_digit);
}

/// The first line at which a column differs, unless it has the same values in another order, as ranks may print them.
std::optional<size_t> first_difference(const Table& one, const Table& other, size_t column,
                                       std::optional<double> tolerance) {
    const auto sorted_column = [column](const Table& table) {
        Values values;
        for (const Line& line : table) values.push_back(line.values[column]);
        std::ranges::sort(values);
        return values;
    };
    if (sorted_column(one) == sorted_column(other)) return std::nullopt;
    double scale = 0;
    for (const Line& line : one)
        scale = std::max(scale, std::abs(printed_number(line.values[column]).value_or(PrintedNumber{}).value));
    for (size_t row = 0; row < std::min(one.size(), other.size()); ++row) {
        if (!are_alike(one[row].values[column], other[row].values[column], tolerance, scale)) return row;
    }
    return std::nullopt;
}

std::string quote_line(const Line& line) {
    constexpr size_t longest = 160;
    return fmt::format("\"{}{}\"", line.text.substr(0, longest), line.text.size() > longest ? "..." : "");
}

std::string spell_change(const Line& expected, const Line& actual) {
    return fmt::format("line {} is {}, and should be {}", actual.number, quote_line(actual), quote_line(expected));
}

/// For tables of different lengths.
std::pair<size_t, std::string> spell_surplus(const Table& expected, const Table& actual,
                                             const std::set<size_t>& noisy) {
    const auto is_same = [&](const Line& one, const Line& other) {
        for (size_t column = 0; column < one.values.size(); ++column) {
            if (!noisy.contains(column) && one.values[column] != other.values[column]) return false;
        }
        return true;
    };
    const auto [lost, added] = std::ranges::mismatch(expected, actual, is_same);
    if (expected.size() > actual.size())
        return {lost->number, fmt::format("line {} is missing: {}", lost->number, quote_line(*lost))};
    return {added->number, fmt::format("line {} is one too many: {}", added->number, quote_line(*added))};
}

}  // namespace

void ExpectedText::learn(std::string_view other, std::optional<double> tolerance) {
    Tables own = tables_of(text_);
    Tables others = tables_of(other);
    for (const auto& entry : others) own.try_emplace(entry.first);
    for (const auto& [pattern, table] : own) {
        if (table.size() != others[pattern].size()) {
            irregular_.insert(pattern);
            continue;
        }
        for (size_t column = 0; column < table.front().values.size(); ++column) {
            if (first_difference(table, others[pattern], column, tolerance)) noisy_columns_[pattern].insert(column);
        }
    }
}

std::set<size_t> ExpectedText::noisy_columns_of(const std::string& pattern) const {
    std::set<size_t> noisy = labelled_as_noise(pattern);
    if (const auto known = noisy_columns_.find(pattern); known != noisy_columns_.end())
        noisy.insert(known->second.begin(), known->second.end());
    return noisy;
}

bool ExpectedText::has_result() const {
    for (const auto& [pattern, table] : tables_of(text_)) {
        if (irregular_.contains(pattern)) continue;
        for (const size_t column : result_columns(pattern, table, noisy_columns_of(pattern))) {
            if (digits_in(table, column) >= 4) return true;
        }
    }
    return false;
}

bool ExpectedText::has_substance() const {
    return std::ranges::any_of(tables_of(text_), [this](const auto& entry) {
        const auto noisy = noisy_columns_.find(entry.first);
        return !irregular_.contains(entry.first) &&
               (noisy == noisy_columns_.end() || noisy->second.size() < entry.second.front().values.size());
    });
}

std::optional<std::string> ExpectedText::compare(std::string_view actual, std::optional<double> tolerance) const {
    if (actual == text_) return std::nullopt;
    Tables own = tables_of(text_);
    Tables others = tables_of(actual);
    // Where words vary, each run has patterns of its own.
    if (irregular_.empty()) {
        for (const auto& entry : others) own.try_emplace(entry.first);
    }
    std::map<size_t, std::string> findings;
    for (const auto& [pattern, table] : own) {
        const Table& other = others[pattern];
        if (irregular_.contains(pattern)) continue;
        const std::set<size_t> noisy = noisy_columns_of(pattern);
        if (table.size() != other.size()) {
            if (!is_about_epochs(pattern)) findings.insert(spell_surplus(table, other, noisy));
            continue;
        }
        for (size_t column = 0; column < table.front().values.size(); ++column) {
            const auto row = noisy.contains(column) ? std::nullopt : first_difference(table, other, column, tolerance);
            if (row) findings.emplace(other[*row].number, spell_change(table[*row], other[*row]));
        }
    }
    return findings.empty() ? std::nullopt : std::optional(findings.begin()->second);
}

std::optional<std::string> ExpectedText::find_changed_result(std::string_view actual, size_t crossings,
                                                             std::optional<double> tolerance) const {
    Tables others = tables_of(actual);
    std::map<size_t, std::string> findings;
    for (const auto& [pattern, table] : tables_of(text_)) {
        const Table& other = others[pattern];
        if (irregular_.contains(pattern) || table.size() != other.size()) continue;
        for (const size_t column : result_columns(pattern, table, noisy_columns_of(pattern))) {
            const auto row = first_difference(table, other, column, tolerance);
            if (!row) continue;
            const auto before = printed_number(table[*row].values[column]);
            const auto after = printed_number(other[*row].values[column]);
            const bool counts_epochs = before && after && before->value <= 1 && before->last_digit == 0 &&
                                       after->value - before->value == static_cast<double>(crossings);
            if (!counts_epochs) findings.emplace(other[*row].number, spell_change(table[*row], other[*row]));
        }
    }
    return findings.empty() ? std::nullopt : std::optional(findings.begin()->second);
}

}  // namespace ductile::verify
