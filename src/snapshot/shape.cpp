#include "snapshot/shape.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::snapshot {
namespace {

/// Leaves room for the sums and strides of a plan.
constexpr int64_t max_array_bytes = int64_t{1} << 60;

std::string spell(const std::vector<int64_t>& numbers) {
    std::vector<std::string> words(numbers.size());
    std::ranges::transform(numbers, words.begin(), [](int64_t number) { return std::to_string(number); });
    return join(words, " x ");
}

void require_at_least(int64_t least, const std::vector<int64_t>& numbers, const std::string& what) {
    if (std::ranges::any_of(numbers, [least](int64_t number) { return number < least; })) {
        throw InputError(what + " is " + spell(numbers) + ", but must be at least " + std::to_string(least));
    }
}

}  // namespace

void require_countable(const std::vector<int64_t>& extent, int64_t item_bytes) {
    int64_t room = max_array_bytes / std::max<int64_t>(item_bytes, 1);
    for (const int64_t length : extent) room /= std::max<int64_t>(length, 1);
    if (room == 0) {
        throw InputError(spell(extent) + " items of " + counted(item_bytes, "byte") +
                         " exceed the limit of 2^60 bytes");
    }
}

bool ArrayShape::needs_callbacks() const {
    return layout == Layout::weighted_partition || layout == Layout::chosen_partition ||
           layout == Layout::routed_items || layout == Layout::packed;
}

void ArrayShape::validate() const {
    require_at_least(0, extent, "the number of items");
    require_at_least(0, ghost, "the number of ghost cells");
    require_at_least(1, block, "the block size");
    require_at_least(0, max_ranks, "max_ranks");
    if (!max_ranks.empty() && std::ranges::count(max_ranks, 0) == 0) {
        throw InputError("max_ranks is " + spell(max_ranks) + ", but one must be 0, so that every job size has a grid");
    }
    require_countable(extent, item_bytes);
    std::vector<int64_t> framed = extent;
    for (size_t axis = 0; axis < ghost.size(); ++axis) framed[axis] += 2 * ghost[axis];
    require_countable(framed, item_bytes);
}

std::string ArrayShape::describe() const {
    std::string text(name_of(layout));
    if (!extent.empty()) text += " of " + spell(extent) + " items";
    if (item_bytes > 0 || layout == Layout::replicated) text += " of " + counted(item_bytes, "byte");
    if (item_bytes > 0 && layout != Layout::replicated && extent.empty()) text += " an item";
    if (!ghost.empty())
        text += ", with " + spell(ghost) + " ghost cells, " + (column_major ? "column" : "row") + "-major";
    if (!block.empty()) text += ", in blocks of " + spell(block);
    if (!max_ranks.empty()) text += ", max_ranks " + spell(max_ranks);
    if (!follows().empty()) text += " on \"" + follows() + "\"";
    if (!cell_type().empty()) text += ", of type " + cell_type();
    return text;
}

}  // namespace ductile::snapshot
