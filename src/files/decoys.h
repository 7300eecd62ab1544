#pragma once

// The code before the loop runs again in every process that joins a job. What it would truncate or replace is stood in
// for, for that member alone, by a decoy. At its first epoch its descriptors move to the real files.
//
// All paths are without links.

#include "files/member.h"

/// Whether the member's writes go to decoys now.
bool uses_decoys(void);
bool has_decoy(const char* path);

/// The member has made the file, or taken it over.
void claim(const char* path);
bool is_claimed(const char* path);
/// For a file or folder that has just been made.
void claim_new_file(int folder, const char* name);

/// True if an open with these flags is to go to `decoy`, which does not exist if the file is hidden.
bool choose_decoy(ShortPath decoy, const char* path, int flags);
/// Puts a decoy behind a descriptor that is open already.
void divert(int fd, const char* path);
/// These only seem to do it, and set `result`, or else are false. They take folders too.
bool pretend_to_remove(const char* path, int* result);
bool pretend_to_rename(const char* from, const char* to, int* result);

/// The file for which a descriptor's decoy stands; false if it has none.
bool file_behind(Path path, int fd);
/// For the first epoch, after the descriptors have been moved.
void retire_decoys(void);

/// Whether the name is that of a stream which only the process that began it can go on with.
bool is_compressed(const char* path);
