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

// What a member with decoys removes or renames stays where it is, and is hidden from that member until its first epoch.
//
// All paths are without links.

/// Whether the member has to be asked about each name now.
bool hides_anything(void);
bool is_hidden(const char* path);
/// With all that it holds, if it is a folder.
void hide(const char* path);
/// For a hidden folder that the member makes anew.
void show_empty(const char* path);
/// As it really is, with all that it holds.
void show(const char* path);

// A file that still has only what the code before the loop gave it is no part of the job's progress. The agent finds
// that out from the digest that it has when the first epoch begins.

/// For a file that the member has really written. `path` is without links.
void note_preamble_file(const char* path);
/// Comes before the member enters its first world, so no epoch has touched them yet.
void report_preamble_files(void);

/// A member goes on reading its own version of such a file, as one with its pid, while the real one has another's.
void keep_own_preamble(const char* path, const char* decoy);
bool keeps_own_preambles(void);
bool choose_own_preamble(ShortPath kept, const char* path);
