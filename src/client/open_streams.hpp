#pragma once

// The buffers that the runtimes of C, C++, Fortran and Python keep between a program and its descriptors. A process
// may have all of them, whatever language its main program is in.

namespace ductile::client {

/// Writes out what all runtimes have buffered. It waits for threads that are writing, but not for one that waits for
/// input, and may be called from inside a Fortran I/O statement.
void flush_open_streams() noexcept;

/// Begins to follow the streams of the libraries that have been loaded since the last call. It runs when libductile
/// is loaded, and at each flush.
void watch_streams() noexcept;

}  // namespace ductile::client
