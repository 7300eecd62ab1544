#pragma once

// The code before the loop runs again in every process that joins a job. What it would truncate, remove or rename is
// replaced, for that member alone, by a decoy. At its first epoch its descriptors move to the real files.
//
// All paths are without links.

#include "files/member.h"

/// Whether the member's writes go to decoys now.
bool uses_decoys(void);
/// Whether any of its opens may have to go to one.
bool may_have_decoys(void);

/// The member has made the file, or taken it over.
void claim(const char* path);
bool is_claimed(const char* path);
/// For a file that has just been made.
void claim_new_file(int folder, const char* name);

/// True if an open with these flags is to go to `decoy`.
bool choose_decoy(ShortPath decoy, const char* path, int flags);
/// Puts a decoy behind a descriptor that is open already.
void divert(int fd, const char* path);
/// These do it to the decoys, and set `result`, or else are false.
bool remove_decoy(const char* path, int* result);
bool rename_decoy(const char* from, const char* to, int* result);
/// A folder stays when only decoys have been removed from it, and making it anew must then seem to work.
void pretend_folder_is_gone(const char* path);
bool pretend_folder_is_back(const char* path);

/// The file for which a descriptor's decoy stands; false if it has none.
bool file_behind(Path path, int fd);
/// For the first epoch, after the descriptors have been moved.
void retire_decoys(void);
