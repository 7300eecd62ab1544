#pragma once

// The files that a process has opened for writing before its first epoch. Another process may write them for a while,
// so a descriptor that has lain idle in one epoch goes on at the end of its file in the next.

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

bool is_followed(int fd);
/// The process sets the position of this descriptor itself.
void note_seek(int fd);
/// Comes after that, if the new position is 0 and the old one was `from`.
void note_rewind(int fd, off_t from);
/// The process has opened it in an epoch, for the first time. If it stays open, it is a log.
void note_possible_log(int fd);

/// gfortran opens every file for reading and writing, and keeps a unit's position to itself. What a unit is for shows
/// at its first statement, and it can be moved only through the runtime.
void note_open(int fd, bool is_unit);
bool has_units(void);
/// Whether this thread is in gfortran's OPEN.
bool is_opening_unit(void);
/// These come before a statement. The last gives the position at which it has to write, or -1 for the present one.
void note_unit_read(int fd);
void note_unit_rewind(int fd);
off_t note_unit_write(int fd, int32_t number);
/// The next statement, if it writes, goes on at the end.
void continue_unit(int fd);
