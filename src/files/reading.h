#pragma once

// Which code and which inputs a process uses.

#include <stdbool.h>

/// For a file that has been opened under that name, or with `fd` -1 for one that was not there.
void note_reading(int folder, const char* path, int fd);
void note_program(const char* path);
/// Those that have been loaded since the last call.
void note_libraries(void);
