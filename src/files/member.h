#pragma once

// The library that the agent preloads into a job's processes, and thus into their wrapper scripts and children. It
// tells the agent which files they read and write, and keeps a process that starts later from spoiling the job's
// output.
//
// Its functions stand in for some that may be called from a signal handler or after vfork. So they take no lock and
// allocate nothing, and they reach the kernel directly where they would otherwise call themselves.

#include <dlfcn.h>
#include <limits.h>
#include <sys/stat.h>

#include "files/protocol.h"

#define EXPORTED __attribute__((visibility("default")))

/// The function that this library's own of that name hides.
#define NEXT(name)                                              \
    __extension__({                                             \
        static _Atomic(void*) address;                          \
        if (address == NULL) address = dlsym(RTLD_NEXT, #name); \
        (__typeof__(&(name)))(void*)address;                    \
    })

typedef char Path[PATH_MAX];
/// Of something in the job's folder. Threads may have small stacks.
typedef char ShortPath[192];

/// False outside a job, and while libductile is between two epochs.
bool is_watching(void);
void set_watching(bool is_on);
enum Start start_kind(void);
/// Whether the member, in this process or another, has begun an epoch.
bool has_begun(void);
void set_begun(void);

/// Tells the agent, and is true, unless this process has told it the same before. `status` may be NULL.
bool note(enum NoteKind kind, const char* path, const struct stat* status);
bool was_noted(enum NoteKind kind, const char* path);
/// Whether the job has shown that FACT_* about a file.
bool is_known(const char* fact, const char* path);
bool is_resumed_job(void);

/// The folder of the member's decoys.
const char* member_folder(void);
/// What that folder has for a file: see protocol.h.
void name_in_member_folder(ShortPath out, const char* path, const char* suffix);

// These are false if the path is too long, or no file of the program's: the kernel's, or one of the agent's.
bool make_absolute(Path out, int folder, const char* path);
bool path_of_descriptor(Path out, int fd);
/// Without links, but for its last part unless `follows`. Only its folder has to exist.
bool resolve(Path out, int folder, const char* path, bool follows);

int raw_open(int folder, const char* path, int flags, mode_t mode);
int raw_unlink(const char* path);
off_t raw_seek(int fd, off_t offset, int whence);
/// Closes `other`.
void replace_descriptor(int fd, int other);
/// All of `from`, to the position of `to`.
bool copy_contents(int from, int to);
bool read_link(Path out, const char* link);
void make_empty_file(const char* path);
