#pragma once

#include <vector>

#include "jobfile/rsl_reader.hpp"
#include "jobfile/rsl_syntax.hpp"

namespace ductile::jobfile::rsl {

/// What the attributes of one request mean: a job of one program. Throws InputError.
Description read_request(const std::vector<const Relation*>& relations, Dialect dialect,
                         const Surroundings& surroundings);

}  // namespace ductile::jobfile::rsl
