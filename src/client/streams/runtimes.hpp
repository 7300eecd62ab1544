#pragma once

// How to reach the buffers of each language's runtime.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/loaded_objects.hpp"

namespace ductile::client {

// C.

void flush_c_streams() noexcept;

/// Of stdin, and of any other stream on descriptor 0.
size_t unread_c_input();
void forget_c_input();

// C++.

/// From now on, file streams that `object` writes to or moves are known.
void watch_cpp_streams(const LoadedObject& object);

/// All file streams, and cout and clog where they have buffers of their own. Other threads may be using them.
void flush_cpp_streams();

/// Of cin, where it has a buffer of its own.
size_t unread_cpp_input();
void forget_cpp_input();

// Fortran.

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

// A language whose binding has called ductile_set_stream_hooks. Without hooks it has no streams.

void flush_binding_streams();
size_t unread_binding_input();
void forget_binding_input();

}  // namespace ductile::client
