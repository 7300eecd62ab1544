#pragma once

// What the C API needs of this process's tracked data.

#include <string>

#include "client/data/registry.hpp"

namespace ductile::client {

/// For questions, which callbacks may ask too. Throws InputError outside an epoch.
const Registry& placed_data();

void track_data(const std::string& name, const ArrayShape& shape, Binding binding);
void untrack_data(const std::string& name);
void declare_constant(const std::string& name);
void rebalance_data();

}  // namespace ductile::client
