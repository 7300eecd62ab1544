#include "verify/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

constexpr size_t word_bytes = 4;
constexpr double infinite = std::numeric_limits<double>::infinity();

/// Zeros stand for what lies beyond the end.
template <class T>
T value_at(std::string_view bytes, size_t offset) {
    T value{};
    if (offset < bytes.size())
        std::memcpy(&value, bytes.data() + offset, std::min(sizeof value, bytes.size() - offset));
    return value;
}

bool is_likely(double number) { return std::abs(number) > 1e-100 && std::abs(number) < 1e100; }
bool is_likely(float number) { return std::abs(number) > 1e-25F && std::abs(number) < 1e25F; }
bool is_address(uint64_t bits) { return bits >= 0x5500'0000'0000 && bits < 0x1'0000'0000'0000; }
bool has_plain_type(const Array& array) {
    constexpr std::array kinds{"float", "complex", "int", "uint", "bool", "char"};
    return std::ranges::any_of(kinds, [&array](const char* kind) { return array.type.starts_with(kind); });
}
/// Without a type, only numbers of a usual size are taken for such.
template <class Number>
bool is_number(const Array& array, Number number) {
    return has_plain_type(array) ? std::isfinite(number) && number != 0 : is_likely(number);
}
bool may_hold_doubles(const Array& array) {
    if (has_plain_type(array)) return array.type == "float64" || array.type == "complex128";
    return array.item_bytes % sizeof(double) == 0 || array.item_bytes == 1;
}
bool may_hold_floats(const Array& array) {
    return !has_plain_type(array) || array.type == "float32" || array.type == "complex64";
}
bool has_order(const Array& array) {
    return array.kind == Array::Kind::indexed || array.kind == Array::Kind::replicated;
}

/// For each place in an item, the largest number of that type.
template <class Number>
std::vector<double> scales_of(const Array& array) {
    // Bytes have no items, and each of their numbers stands alone.
    const size_t period = array.item_bytes % sizeof(Number) == 0 ? array.item_bytes : array.bytes.size();
    std::vector<double> scales(std::max<size_t>((period + sizeof(Number) - 1) / sizeof(Number), 1));
    std::vector<size_t> huge(scales.size());
    for (size_t at = 0; at * sizeof(Number) < array.bytes.size(); ++at) {
        const auto number = value_at<Number>(array.bytes, at * sizeof(Number));
        double& scale = scales[at % scales.size()];
        if (is_number(array, number)) scale = std::max<double>(scale, std::abs(number));
        if (!is_likely(number) && !(std::abs(number) < 1)) ++huge[at % scales.size()];
    }
    // The lower halves of doubles are random, and a sixth of them make huge floats.
    if (std::is_same_v<Number, float> && may_hold_doubles(array)) {
        for (size_t at = 0; at < scales.size(); at += 2) {
            if (huge[at] * 20 * period > array.bytes.size()) scales[at] = 0;
        }
    }
    return scales;
}

/// Two arrays of one size.
class Pair {
public:
    Pair(const Array& expected, const Array& actual) : expected_(expected), actual_(actual) {}

    /// Calls `visit(offset)` for each word that differs.
    template <class Visit>
    void for_each_difference(Visit visit) {
        if (expected_.bytes == actual_.bytes) return;
        double_scales_ = scales_of<double>(expected_);
        float_scales_ = scales_of<float>(expected_);
        for (size_t offset = 0; offset < expected_.bytes.size(); offset += word_bytes) {
            if (value_at<uint32_t>(expected_.bytes, offset) != value_at<uint32_t>(actual_.bytes, offset)) visit(offset);
        }
    }

    bool are_addresses(size_t offset) const {
        return !has_plain_type(expected_) && may_hold_doubles(expected_) &&
               is_address(value_at<uint64_t>(expected_.bytes, offset / 8 * 8)) &&
               is_address(value_at<uint64_t>(actual_.bytes, offset / 8 * 8));
    }

    double apart_as_doubles(size_t offset, double least_scale) const {
        return may_hold_doubles(expected_) ? apart<double>(offset, double_scales_, least_scale) : infinite;
    }

    double apart_as_floats(size_t offset, double least_scale) const {
        if (!may_hold_floats(expected_)) return infinite;
        // The upper half of a round double, such as a count, would pass for a float.
        const bool is_round_double = may_hold_doubles(expected_) && offset % 8 != 0 &&
                                     value_at<uint32_t>(expected_.bytes, offset - word_bytes) == 0 &&
                                     value_at<uint32_t>(actual_.bytes, offset - word_bytes) == 0;
        // And so might the lower half of a large integer.
        const uint32_t upper = value_at<uint32_t>(expected_.bytes, offset / 8 * 8 + word_bytes);
        const bool is_integer = may_hold_doubles(expected_) && offset % 8 == 0 && upper > 0 && upper < 1 << 20;
        return is_round_double || is_integer ? infinite : apart<float>(offset, float_scales_, least_scale);
    }

    bool is_within(size_t offset, const Tolerance& tolerance) const {
        if (apart_as_doubles(offset, tolerance.least_scale) <= tolerance.of_doubles) return true;
        return apart_as_floats(offset, may_hold_doubles(expected_) ? 0 : tolerance.least_scale) <= tolerance.of_floats;
    }

private:
    template <class Number>
    double apart(size_t offset, const std::vector<double>& scales, double least_scale) const {
        const size_t at = offset / sizeof(Number);
        const auto one = value_at<Number>(expected_.bytes, at * sizeof(Number));
        const auto other = value_at<Number>(actual_.bytes, at * sizeof(Number));
        const bool are_numbers = is_number(expected_, one) || is_number(expected_, other);
        const double scale = std::max(scales[at % scales.size()], are_numbers ? least_scale : 0);
        const double distance = std::abs(static_cast<double>(one) - other);
        if (distance == 0) return 0;
        return scale > 0 && std::isfinite(distance) ? distance / scale : infinite;
    }

    const Array& expected_;
    const Array& actual_;
    std::vector<double> double_scales_;
    std::vector<double> float_scales_;
};

/// A hash of the words at `first`, `first + stride` and so on, which does not depend on their order.
uint64_t hash_in_any_order(std::string_view bytes, size_t first, size_t stride) {
    uint64_t sum = 0;
    for (size_t offset = first; offset < bytes.size(); offset += stride) {
        const uint64_t mixed = (value_at<uint32_t>(bytes, offset) + uint64_t{1}) * 0x9e3779b97f4a7c15;
        sum += (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9;
    }
    return sum;
}

/// Sorts items that have no order, so that those which belong together meet. Fields that have the same values in both
/// arrays, such as ids, count first, since the others may have been rounded or be noise.
void match_items(Array& one, Array& other) {
    const size_t item_bytes = one.item_bytes;
    if (has_order(one) || item_bytes < word_bytes || one.bytes == other.bytes) return;
    std::vector<size_t> fields;
    for (size_t end = item_bytes; end > 0; end -= std::min(end, word_bytes))
        fields.push_back(end - std::min(end, word_bytes));
    std::stable_partition(fields.begin(), fields.end(), [&](size_t field) {
        return hash_in_any_order(one.bytes, field, item_bytes) == hash_in_any_order(other.bytes, field, item_bytes);
    });
    for (std::string* const bytes : {&one.bytes, &other.bytes}) {
        std::vector<size_t> items(bytes->size() / item_bytes);
        std::iota(items.begin(), items.end(), 0);
        std::sort(items.begin(), items.end(), [&](size_t left, size_t right) {
            for (const size_t field : fields) {
                const auto first = value_at<uint32_t>(*bytes, left * item_bytes + field);
                const auto second = value_at<uint32_t>(*bytes, right * item_bytes + field);
                if (first != second) return first < second;
            }
            return false;
        });
        std::string sorted;
        for (const size_t item : items) sorted.append(*bytes, item * item_bytes, item_bytes);
        *bytes = std::move(sorted);
    }
}

bool have_same_cells(const Array& one, const Array& other) {
    return one.bytes.size() == other.bytes.size() && one.item_bytes == other.item_bytes &&
           one.stretches == other.stretches;
}

Difference other_cells(const Array& expected, const Array& actual) {
    const auto size_of = [](const Array& array) {
        return counted(static_cast<long long>(array.bytes.size() / array.item_bytes),
                       array.item_bytes == 1 ? "byte" : "item");
    };
    return {.detail = expected.bytes.size() == actual.bytes.size()
                          ? "it has other indices"
                          : fmt::format("it has {}, and should have {}", size_of(actual), size_of(expected)),
            .relative = infinite,
            .has_other_cells = true};
}

/// For an array whose cells are of that type.
template <class Number>
std::string spell_numbers(const Array& expected, const Array& actual, size_t offset) {
    size_t start = offset / sizeof(Number) * sizeof(Number);
    while (expected.bytes.compare(start, sizeof(Number), actual.bytes, start, sizeof(Number)) == 0)
        start += sizeof(Number);
    return fmt::format("at {} it is {}, and should be {}", expected.spell_place(start),
                       value_at<Number>(actual.bytes, start), value_at<Number>(expected.bytes, start));
}

std::string spell_values(const Array& expected, const Array& actual, size_t offset) {
    if (has_plain_type(expected)) {
        if (may_hold_doubles(expected)) return spell_numbers<double>(expected, actual, offset);
        if (may_hold_floats(expected)) return spell_numbers<float>(expected, actual, offset);
        if (expected.type == "int64") return spell_numbers<int64_t>(expected, actual, offset);
        if (expected.type == "int32") return spell_numbers<int32_t>(expected, actual, offset);
        if (expected.type == "int16") return spell_numbers<int16_t>(expected, actual, offset);
        if (expected.item_bytes == 1) return spell_numbers<int8_t>(expected, actual, offset);
    }
    const size_t start = offset / 8 * 8;
    const bool is_double = may_hold_doubles(expected) && (is_likely(value_at<double>(expected.bytes, start)) ||
                                                          is_likely(value_at<double>(actual.bytes, start)));
    const auto spell = [&](std::string_view bytes) {
        return spell_value(is_double ? bytes.substr(start, 8) : bytes.substr(offset, word_bytes));
    };
    const bool is_scalar = expected.kind == Array::Kind::replicated && expected.bytes.size() <= sizeof(double);
    const std::string place = is_scalar ? "" : fmt::format("at {} ", expected.spell_place(is_double ? start : offset));
    return fmt::format("{}it is {}, and should be {}", place, spell(actual.bytes), spell(expected.bytes));
}

}  // namespace

void Noise::learn(Array one, Array other) {
    constexpr Tolerance rounding{.of_doubles = 1e-12, .of_floats = 1e-6};
    is_total_ = is_total_ || !have_same_cells(one, other);
    if (is_total_) return;
    match_items(one, other);
    const bool has_fields = one.item_bytes % word_bytes == 0 && (one.item_bytes > sizeof(double) || !has_order(one));
    if (words_.empty()) period_ = has_fields ? one.item_bytes : 0;
    words_.resize(std::max(words_.size(), ((period_ > 0 ? period_ : one.bytes.size()) + word_bytes - 1) / word_bytes));
    Pair pair(one, other);
    pair.for_each_difference([&](size_t offset) {
        if (pair.is_within(offset, rounding)) {
            has_rounding_ = true;
            return;
        }
        const size_t word = (period_ > 0 ? offset % period_ : offset) / word_bytes;
        words_[word] = true;
        // The upper half of a timer or a pointer may be equal by chance.
        if (may_hold_doubles(one) && word % 2 == 0 && word + 1 < words_.size()) words_[word + 1] = true;
    });
    // So may some cells of an array of scalars.
    is_total_ = one.kind != Array::Kind::replicated && period_ == 0 && share() > 0.25;
}

bool Noise::covers(size_t offset) const {
    const size_t word = (period_ > 0 ? offset % period_ : offset) / word_bytes;
    return is_total_ || (word < words_.size() && words_[word]);
}

double Noise::share() const {
    if (is_total_ || words_.empty()) return is_total_ ? 1 : 0;
    return static_cast<double>(std::count(words_.begin(), words_.end(), true)) / static_cast<double>(words_.size());
}

std::optional<Difference> compare(Array expected, Array actual, const Noise& noise,
                                  std::optional<Tolerance> tolerance) {
    if (expected.bytes == actual.bytes && expected.stretches == actual.stretches) return std::nullopt;
    if (noise.share() == 1) return std::nullopt;
    if (!have_same_cells(expected, actual)) return other_cells(expected, actual);
    match_items(expected, actual);
    Difference difference;
    std::optional<size_t> last_item;
    size_t items = 0;
    Pair pair(expected, actual);
    pair.for_each_difference([&](size_t offset) {
        if (noise.covers(offset) || pair.are_addresses(offset)) return;
        if (tolerance && pair.is_within(offset, *tolerance)) return;
        if (items == 0) difference.detail = spell_values(expected, actual, offset);
        if (std::exchange(last_item, offset / expected.item_bytes) != offset / expected.item_bytes) ++items;
        const double apart =
            may_hold_doubles(expected) ? pair.apart_as_doubles(offset, 0) : pair.apart_as_floats(offset, 0);
        difference.relative = std::max(difference.relative, apart);
    });
    if (items == 0) return std::nullopt;
    if (expected.kind == Array::Kind::replicated) return difference;
    difference.detail += fmt::format("; {} of {} items differ", items, expected.bytes.size() / expected.item_bytes);
    difference.is_permutation =
        expected.kind == Array::Kind::indexed &&
        hash_in_any_order(expected.bytes, 0, word_bytes) == hash_in_any_order(actual.bytes, 0, word_bytes);
    return difference;
}

bool counts_steps(const std::map<snapshot::Step, std::string>& history, const Noise& noise) {
    const auto first = history.begin();
    const auto last = history.rbegin();
    const auto steps = static_cast<double>(last->first - first->first);
    const auto is_linear = [&]<class Number>(Number precision, size_t offset) {
        const auto start = static_cast<double>(value_at<Number>(first->second, offset));
        const double rise = static_cast<double>(value_at<Number>(last->second, offset)) - start;
        // Whole numbers, read as a double.
        if (std::fpclassify(rise) == FP_SUBNORMAL) return false;
        return std::ranges::all_of(history, [&](const auto& entry) {
            const double share = steps > 0 ? static_cast<double>(entry.first - first->first) / steps : 0;
            const double miss = static_cast<double>(value_at<Number>(entry.second, offset)) - start - rise * share;
            return std::abs(miss) <= std::abs(rise) * (1e-12 + precision);
        });
    };
    for (size_t offset = 0; offset < first->second.size(); offset += word_bytes) {
        if (!noise.covers(offset) && !is_linear(0, offset) && !is_linear(1e-4F, offset) &&
            !is_linear(1e-9, offset / 8 * 8)) {
            return false;
        }
    }
    return true;
}

double largest_number(const Array& array) {
    if (!may_hold_doubles(array) && !may_hold_floats(array)) return 0;
    return std::ranges::max(may_hold_doubles(array) ? scales_of<double>(array) : scales_of<float>(array));
}

std::string spell_value(std::string_view bytes) {
    if (bytes.size() > word_bytes) {
        const auto number = value_at<double>(bytes, 0);
        const auto whole = value_at<int64_t>(bytes, 0);
        return std::abs(number) > 1e-290 || (std::isnan(number) && whole < INT32_MIN) || whole > INT64_MAX / 2
                   ? fmt::format("{}", number)
                   : fmt::format("{}", whole);
    }
    const auto number = value_at<float>(bytes, 0);
    return is_likely(number) && std::abs(number) < 1e9F ? fmt::format("{}", number)
                                                        : fmt::format("{}", value_at<int32_t>(bytes, 0));
}

}  // namespace ductile::verify
