#pragma once

#include "client/data/registry.hpp"
#include "client/data/tracked_data.hpp"

namespace ductile::client {

/// See export_data and import_data.
DataImage export_image(Registry& registry);
void import_image(Registry& registry, DataImage image);

}  // namespace ductile::client
