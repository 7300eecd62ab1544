#pragma once

// What a member with decoys removes or renames stays where it is, and is hidden from that member until its first epoch.
//
// All paths are without links.

#include "files/member.h"

/// Whether the member has to be asked about each name now.
bool hides_anything(void);
bool is_hidden(const char* path);
/// With all that it holds, if it is a folder.
void hide(const char* path);
/// For a hidden folder that the member makes anew.
void show_empty(const char* path);
/// As it really is, with all that it holds.
void show(const char* path);
