#pragma once

#include <string_view>

#include "jobfile/description.hpp"

namespace ductile::jobfile {

/// Both take the same attributes. Without a jobType, Globus starts `count` processes, and ARC's xRSL starts one.
enum class Dialect { globus, arc };

/// Each part of a multi-request becomes a program. Throws InputError.
Description read_rsl(std::string_view text, Dialect dialect, const Surroundings& surroundings);

}  // namespace ductile::jobfile
