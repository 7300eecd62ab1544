#pragma once

#include <cstddef>

#include "base/loaded_objects.hpp"

namespace ductile::client {

/// From now on, file streams that `object` writes to or moves are known.
void watch_cpp_streams(const LoadedObject& object);

/// All file streams, and cout and clog where they have buffers of their own. Other threads may be using them.
void flush_cpp_streams();

/// Of cin, where it has a buffer of its own.
size_t unread_cpp_input();
void forget_cpp_input();

}  // namespace ductile::client
