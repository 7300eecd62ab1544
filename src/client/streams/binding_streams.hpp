#pragma once

// The streams of a language whose binding has called ductile_set_stream_hooks. Without hooks there are none.

#include <cstddef>

namespace ductile::client {

void flush_binding_streams();
size_t unread_binding_input();
void forget_binding_input();

}  // namespace ductile::client
