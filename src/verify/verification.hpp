#pragma once

#include "verify/request.hpp"

namespace ductile::verify {

/// Does all runs, and says in lines of text how each went and what the verdict is. Gives whether the program passes.
/// Throws Interrupted, and Error where the fault is not the program's.
bool verify(const Request& request, const Say& say);

}  // namespace ductile::verify
