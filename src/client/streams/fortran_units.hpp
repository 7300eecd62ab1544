#pragma once

#include <cstdint>
#include <optional>

#include "base/loaded_objects.hpp"

namespace ductile::client {

/// If `object` is a libgfortran, the functions below cover it from now on. It then takes standard input from C's
/// stdin, and no more of it than it needs.
void watch_fortran_units(const LoadedObject& object);

void flush_fortran_units();

/// These two are for a regular file on descriptor 0, where unit 5 has a buffer and a position of its own. The first
/// gives nothing if it has not read.
std::optional<int64_t> fortran_input_position();
void move_fortran_input(int64_t position);

/// Lets unit 5 read on after it has met the end of the file.
void forget_fortran_input();

}  // namespace ductile::client
