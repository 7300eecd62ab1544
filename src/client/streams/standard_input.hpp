#pragma once

// Runtimes read ahead, so the position of descriptor 0 is not that of the program. Neither function waits for a thread
// that waits for input.

#include <cstddef>

namespace ductile::client {

/// The bytes that the runtimes of this process have taken from descriptor 0, and the program has not consumed.
size_t unread_standard_input();

/// Discards those bytes, and clears all states of error and end of file. For when descriptor 0 has been replaced.
void forget_standard_input();

}  // namespace ductile::client
