#pragma once

// Runtimes read ahead, so the position of descriptor 0 is not that of the program. Neither function waits for a thread
// that waits for input.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ductile::client {

/// The bytes that the runtimes of this process have taken from descriptor 0, and the program has not consumed.
size_t unread_standard_input();

/// Discards those bytes, and clears all states of error and end of file. For when descriptor 0 has been replaced.
void forget_standard_input();

/// How far the program has read in the regular file on descriptor 0; nothing if that is something else.
std::optional<uint64_t> position_in_input_file();
/// Lets it go on there. Throws Error.
void move_in_input_file(uint64_t position);

}  // namespace ductile::client
