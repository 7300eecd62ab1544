#pragma once

// A file that is opened for both reading and writing before the first epoch, as std::fstream does unless told
// otherwise, is an input for as long as it is not written.

#include <stdbool.h>
#include <stdio.h>

/// False if it has to count as written at once. `stream` may be NULL.
bool begin_update(int fd, FILE* stream, const char* path);
void note_write(int fd);
void note_close(int fd);
/// For the first epoch. True if the descriptor's file counts as an input, until note_write.
bool stays_an_input(int fd);
