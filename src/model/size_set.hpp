#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/record.hpp"

namespace ductile {

/// A set of job sizes, as SIZES spells it: `4`, `2..8`, `2..` or `1,4,9..16`.
class SizeSet {
public:
    static constexpr int max_size = 2'000'000;

    struct Range {
        int first = 0;
        int last = 0;
        DUCTILE_RECORD("range", first, last)
    };

    SizeSet() = default;
    static SizeSet exactly(int size) { return between(size, size); }
    static SizeSet between(int first, int last);
    static int capped(int64_t size) { return size < max_size ? static_cast<int>(size) : max_size; }
    static SizeSet any() { return between(1, max_size); }
    /// They may overlap.
    static SizeSet of_ranges(std::vector<Range> ranges) { return {std::move(ranges), 1}; }
    /// Throws InputError.
    static SizeSet parse(std::string_view text);

    bool empty() const { return ranges_.empty(); }
    bool contains(int size) const { return at_most(size) == size; }
    /// The set must not be empty.
    int min() const { return ranges_.front().first; }
    int max() const { return ranges_.back().last; }
    /// The largest member that is not above `size`, and the smallest that is not below it.
    std::optional<int> at_most(int size) const;
    std::optional<int> at_least(int size) const;

    SizeSet intersect(const SizeSet& other) const;
    SizeSet multiples_of(int factor) const;
    /// Each member times `factor`, and the quotients of the members that `factor` divides.
    SizeSet times(int factor) const;
    SizeSet divided_by(int factor) const;
    int count() const;

    /// Reads back through `parse`. A set that `multiples_of` thinned is spelled `2..8/2`.
    std::string to_string() const;
    bool operator==(const SizeSet& other) const { return to_string() == other.to_string(); }

    // As DUCTILE_RECORD, but a set that was read from a link throws Error unless it is in order.
    static constexpr std::string_view record_name = "sizes";
    static constexpr std::string_view field_list = "ranges_, step_";
    template <class Visit>
    void visit_fields(Visit&& visit) {
        visit(ranges_, step_);
        check_order();
    }
    template <class Visit>
    void visit_fields(Visit&& visit) const {
        visit(ranges_, step_);
    }

private:
    SizeSet(std::vector<Range> ranges, int step);
    static Range parse_range(std::string_view text);
    void check_order() const;

    std::vector<Range> ranges_;  ///< Sorted and apart; their ends are members.
    int step_ = 1;               ///< Only its multiples are members.
};

/// One part of a request for other sizes: `8`, `+2`, `-1` or `ocean=2..6`.
struct GroupWish {
    std::string group;  ///< Empty where the request names none.
    SizeSet sizes;      ///< Empty for a relative request.
    int change = 0;
};

/// Reads `SIZES`, `+N`, `-N`, or several `GROUP=...` with spaces between them. Throws InputError.
std::vector<GroupWish> parse_wishes(std::string_view text);

}  // namespace ductile
