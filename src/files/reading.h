#pragma once

// Which code and which inputs a process uses.

#include <stdbool.h>
#include <stdio.h>

/// For a file that has been opened under that name, or with `fd` -1 for one that was not there.
void note_reading(int folder, const char* path, int fd);
void note_program(const char* path);
/// Those that have been loaded since the last call.
void note_libraries(void);

// A file that is opened for both reading and writing before the first epoch, as std::fstream does unless told
// otherwise, is an input for as long as it is not written.

/// False if it has to count as written at once. `stream` may be NULL.
bool begin_update(int fd, FILE* stream, const char* path);
void note_write(int fd);
void note_close(int fd);
/// For the first epoch. True if the descriptor's file counts as an input, until note_write.
bool stays_an_input(int fd);
