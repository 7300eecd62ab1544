#pragma once

#include <string>
#include <vector>

#include "model/job_spec.hpp"

namespace ductile::verify {

/// One for each group.
using Sizes = std::vector<int>;

/// The sizes that a job is verified at, and then all others that are worth a try, the best first. A group that wants
/// one size may get any that it allows; one that wants several gets only those.
std::vector<Sizes> choose_sizes(const std::vector<GroupSpec>& groups, int tile);

int total_of(const Sizes& sizes);
/// "3 ranks", "2+1 ranks".
std::string spell_sizes(const Sizes& sizes);

}  // namespace ductile::verify
