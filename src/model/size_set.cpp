#include "model/size_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile {
namespace {

int parse_size(std::string_view text) {
    text = trim(text);
    int size = 0;
    const auto [end, failure] = std::from_chars(text.begin(), text.end(), size);
    if (failure == std::errc::invalid_argument || end != text.end()) {
        throw InputError(fmt::format("'{}' is not a whole number", text));
    }
    if (size < 1 || size > SizeSet::max_size) {
        throw InputError(fmt::format("{} is not from 1 to {}", text, SizeSet::max_size));
    }
    return size;
}

int round_down(int number, int step) { return number / step * step; }
int round_up(int number, int step) { return round_down(number + step - 1, step); }

GroupWish parse_wish(std::string_view group, std::string_view text) {
    GroupWish wish{.group = std::string(group)};
    if (!text.starts_with('+') && !text.starts_with('-')) {
        wish.sizes = SizeSet::parse(text);
        return wish;
    }
    try {
        wish.change = parse_size(text.substr(1)) * (text.front() == '-' ? -1 : 1);
    } catch (const InputError& error) {
        throw InputError(fmt::format("bad change of size '{}': {}; write +2 or -2", text, error.what()));
    }
    return wish;
}

}  // namespace

SizeSet::SizeSet(std::vector<Range> ranges, int step) : step_(step) {
    std::sort(ranges.begin(), ranges.end(), [](const Range& a, const Range& b) { return a.first < b.first; });
    for (const Range& loose : ranges) {
        const Range range{round_up(std::max(loose.first, 1), step), round_down(std::min(loose.last, max_size), step)};
        if (range.first > range.last) continue;
        if (!ranges_.empty() && range.first <= ranges_.back().last + step) {
            ranges_.back().last = std::max(ranges_.back().last, range.last);
        } else {
            ranges_.push_back(range);
        }
    }
}

void SizeSet::check_order() const {
    if (step_ < 1 || step_ > max_size) binary::throw_garbled();
    int least = step_;
    for (const auto& [first, last] : ranges_) {
        if (first < least || last < first || last > max_size || first % step_ != 0 || last % step_ != 0)
            binary::throw_garbled();
        least = last + 2 * step_;
    }
}

SizeSet SizeSet::between(int first, int last) { return {{{first, last}}, 1}; }

SizeSet::Range SizeSet::parse_range(std::string_view text) {
    const size_t dots = text.find("..");
    const int first = parse_size(text.substr(0, dots));
    if (dots == std::string_view::npos) return {first, first};
    const std::string_view rest = trim(text.substr(dots + 2));
    const int last = rest.empty() ? max_size : parse_size(rest);
    if (last < first) throw InputError(fmt::format("{} is above {}", first, last));
    return {first, last};
}

SizeSet SizeSet::parse(std::string_view text) {
    try {
        const size_t slash = text.find('/');
        const int step = slash == std::string_view::npos ? 1 : parse_size(text.substr(slash + 1));
        std::vector<Range> ranges;
        for (const std::string_view part : split(text.substr(0, slash), ',')) ranges.push_back(parse_range(part));
        SizeSet sizes(std::move(ranges), step);
        if (sizes.empty()) throw InputError(fmt::format("none is a multiple of {}", step));
        return sizes;
    } catch (const InputError& error) {
        throw InputError(fmt::format("bad sizes '{}': {}; write 4, 2..8, 2.. or 1,4,9", text, error.what()));
    }
}

std::optional<int> SizeSet::at_most(int size) const {
    const auto above =
        std::partition_point(ranges_.begin(), ranges_.end(), [size](const Range& r) { return r.first <= size; });
    if (above == ranges_.begin()) return std::nullopt;
    return std::min(std::prev(above)->last, round_down(size, step_));
}

std::optional<int> SizeSet::at_least(int size) const {
    const auto range =
        std::partition_point(ranges_.begin(), ranges_.end(), [size](const Range& r) { return r.last < size; });
    if (range == ranges_.end()) return std::nullopt;
    return std::max(range->first, round_up(size, step_));
}

SizeSet SizeSet::intersect(const SizeSet& other) const {
    std::vector<Range> common;
    auto mine = ranges_.begin();
    auto theirs = other.ranges_.begin();
    while (mine != ranges_.end() && theirs != other.ranges_.end()) {
        common.push_back({std::max(mine->first, theirs->first), std::min(mine->last, theirs->last)});
        ++(mine->last < theirs->last ? mine : theirs);
    }
    return SizeSet(std::move(common), step_).multiples_of(other.step_);
}

SizeSet SizeSet::multiples_of(int factor) const {
    const int64_t step = std::lcm(int64_t{step_}, int64_t{factor});
    return step > max_size ? SizeSet() : SizeSet(ranges_, static_cast<int>(step));
}

SizeSet SizeSet::times(int factor) const {
    const int most = max_size / factor;
    if (step_ > most) return {};
    std::vector<Range> scaled;
    for (const Range& range : ranges_) {
        if (range.first <= most) scaled.push_back({range.first * factor, std::min(range.last, most) * factor});
    }
    return {std::move(scaled), step_ * factor};
}

SizeSet SizeSet::divided_by(int factor) const {
    SizeSet multiples = multiples_of(factor);
    if (multiples.empty()) return {};
    for (Range& range : multiples.ranges_) {
        const bool is_open = range.first < range.last && range.last + multiples.step_ > max_size;
        range = {range.first / factor, is_open ? max_size : range.last / factor};
    }
    return {std::move(multiples.ranges_), multiples.step_ / factor};
}

int SizeSet::count() const {
    int members = 0;
    for (const Range& range : ranges_) members += (range.last - range.first) / step_ + 1;
    return members;
}

std::string SizeSet::to_string() const {
    std::string text;
    bool has_range = false;
    for (const Range& range : ranges_) {
        text += fmt::format("{}{}", text.empty() ? "" : ",", range.first);
        if (range.last == range.first) continue;
        has_range = true;
        text += range.last + step_ > max_size ? ".." : fmt::format("..{}", range.last);
    }
    return has_range && step_ > 1 ? fmt::format("{}/{}", text, step_) : text;
}

std::vector<GroupWish> parse_wishes(std::string_view text) {
    if (text.find('=') == std::string_view::npos) return {parse_wish("", trim(text))};
    std::vector<GroupWish> wishes;
    for (const std::string_view word : split_words(text)) {
        const size_t equals = word.find('=');
        if (equals == 0 || equals == std::string_view::npos) {
            throw InputError(fmt::format("bad sizes '{}': '{}' names no group; write ocean=6 air=2..4", text, word));
        }
        wishes.push_back(parse_wish(word.substr(0, equals), word.substr(equals + 1)));
    }
    return wishes;
}

}  // namespace ductile
