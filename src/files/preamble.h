#pragma once

// A file that still has only what the code before the loop gave it is no part of the job's progress. The agent finds
// that out from the digest that it has when the first epoch begins.

#include "files/member.h"

/// For a file that the member has really written. `path` is without links.
void note_preamble_file(const char* path);
/// Comes before the member enters its first world, so no epoch has touched them yet.
void report_preamble_files(void);

/// A member goes on reading its own version of such a file, as one with its pid, while the real one has another's.
void keep_own_preamble(const char* path, const char* decoy);
bool keeps_own_preambles(void);
bool choose_own_preamble(ShortPath kept, const char* path);
