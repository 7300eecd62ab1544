#include "verify/sizes.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

/// Uneven shares show most mistakes, and one rank the fewest. Four is the first size with a choice of process grids.
std::vector<int> sizes_for(const GroupSpec& group, int tile) {
    const SizeSet wanted = group.sizes.intersect(group.allowed).multiples_of(tile);
    if (wanted.empty()) return {group.sizes.min()};
    const int first = wanted.at_least(2).value_or(wanted.min());
    const SizeSet possible = wanted.count() > 1 ? wanted : group.allowed.multiples_of(tile);
    std::vector<int> sizes{first};
    const auto add = [&sizes](std::optional<int> size) {
        if (size && std::ranges::find(sizes, *size) == sizes.end()) sizes.push_back(*size);
    };
    add(possible.at_least(first + 1));
    if (first > 2) add(possible.at_most(first - 1));
    if (possible.contains(2 * first)) add(2 * first);
    add(possible.at_most(first / 2));
    add(possible.at_most(first - 1));
    return sizes;
}

}  // namespace

std::vector<Sizes> choose_sizes(const std::vector<GroupSpec>& groups, int tile) {
    std::vector<std::vector<int>> choices;
    size_t most = 0;
    for (const GroupSpec& group : groups) most = std::max(most, choices.emplace_back(sizes_for(group, tile)).size());
    std::vector<Sizes> all(most);
    for (size_t at = 0; at < most; ++at) {
        for (const std::vector<int>& sizes : choices) all[at].push_back(sizes[at < sizes.size() ? at : 0]);
    }
    return all;
}

int total_of(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 0); }

std::string spell_sizes(const Sizes& sizes) {
    std::vector<std::string> numbers;
    for (const int size : sizes) numbers.push_back(std::to_string(size));
    return join(numbers, "+") + (total_of(sizes) == 1 ? " rank" : " ranks");
}

}  // namespace ductile::verify
