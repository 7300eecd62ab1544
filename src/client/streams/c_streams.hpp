#pragma once

#include <cstddef>

namespace ductile::client {

void flush_c_streams() noexcept;

/// Of stdin, and of any other stream on descriptor 0.
size_t unread_c_input();
void forget_c_input();

}  // namespace ductile::client
