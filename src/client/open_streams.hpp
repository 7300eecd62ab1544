#pragma once

namespace ductile::client {

/// Writes out what all C streams have buffered. Unlike fflush(NULL), it does not wait for a thread that waits for
/// input.
void flush_open_streams() noexcept;

}  // namespace ductile::client
