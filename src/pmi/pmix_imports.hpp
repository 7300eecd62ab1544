#pragma once

#include <string_view>

namespace ductile::pmi {

/// Has libpmix, and nothing else in this process, call `stand_in` for a function of the C library. False if it does
/// not call that function.
bool redirect_pmix_import(std::string_view function, void* stand_in);

}  // namespace ductile::pmi
