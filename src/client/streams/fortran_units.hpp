#pragma once

#include "client/loaded_objects.hpp"

namespace ductile::client {

/// If `object` is a libgfortran, the functions below cover it from now on. It then takes standard input from C's
/// stdin, and no more of it than it needs.
void watch_fortran_units(const LoadedObject& object);

void flush_fortran_units();

/// Lets unit 5 read on after it has met the end of the file.
void forget_fortran_input();

}  // namespace ductile::client
