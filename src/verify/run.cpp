#include "verify/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ductile::verify {

std::string Plan::describe() const {
    constexpr std::array routes{"undisturbed", "in place", "by handover", "through a snapshot"};
    const std::string start = spell_sizes(before);
    const std::string sizes = resizes() ? start.substr(0, start.find(' ')) + " -> " + spell_sizes(after) : start;
    return fmt::format("{}, {}", routes.at(static_cast<size_t>(route)), sizes);
}

Step Run::steps() const { return std::ranges::max(ranks, {}, &snapshot::RankStatus::step).step; }

bool Run::has_begun() const { return std::ranges::min(ranks, {}, &snapshot::RankStatus::step).step > 0; }

}  // namespace ductile::verify
