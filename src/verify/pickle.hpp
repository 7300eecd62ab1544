#pragma once

#include <string>
#include <string_view>

namespace ductile::verify {

/// Python's replicated values and parcels are pickles, which differ for equal objects and hide their numbers. This
/// gives the numbers, texts and bytes in a pickle, each in native form at a multiple of 8 bytes. What is no pickle of
/// protocol 4 or 5 comes back as it is.
std::string without_pickling(std::string_view bytes);

}  // namespace ductile::verify
