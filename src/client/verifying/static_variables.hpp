#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "snapshot/verifying.hpp"

namespace ductile::client {

/// The variables in the symbol tables of the executable, and of the libraries beside it or below `own_folder`, but for
/// those that lie inside one of `tracked`. A file that has been stripped gives none.
std::map<std::string, snapshot::SampledVariable> read_static_variables(
    const std::string& own_folder, const std::vector<std::span<const std::byte>>& tracked);

}  // namespace ductile::client
