#pragma once

#include <memory>
#include <string>

#include "pmi/outside.hpp"

namespace ductile::agent {

struct LocalJob;

/// Takes to the coordinator what a job's ranks ask of the rest of the pool.
std::shared_ptr<pmi::Outside> make_pool_requests(LocalJob& job);

}  // namespace ductile::agent
