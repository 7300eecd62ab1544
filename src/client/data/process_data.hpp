#pragma once

// What the C API needs of this process's tracked data.

#include <string>

#include "client/data/registry.hpp"

namespace ductile::client {

/// For questions, which callbacks may ask too. Throws InputError outside an epoch.
const Registry& placed_data();
/// The same for changes, which callbacks of tracked data must not make.
Registry& changeable_data();
/// The caller's group as it is, on Ductile's own communicator.
MoveGroup present_group();
/// True in an epoch that is not fresh, until it begins to compute.
bool is_time_to_load();

void track_data(const std::string& name, const ArrayShape& shape, Binding binding);
void untrack_data(const std::string& name);
void declare_constant(const std::string& name);
void rebalance_data();

}  // namespace ductile::client
