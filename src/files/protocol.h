#pragma once

// What the agent and the library that it preloads into a job's processes agree on.
//
// The agent makes a folder for the job, and names it in DUCTILE_FILES as "START MEMBER FOLDER". It holds:
//
//   notes               a FIFO, to which processes write a FileNote for each file that they use
//   KEY.FACT            empty: the job has shown that fact about the file; see FACT_*
//   resumed             empty: the job goes on from another's snapshot, so any file may be its output
//   MEMBER.begun        empty: that member has begun an epoch
//   MEMBER/KEY          a decoy: what the member has in place of the file until then
//   MEMBER/KEY.path     a link to that file. Without the decoy, the member has removed the file
//   MEMBER/KEY.own      empty: the member has made the file or taken it over, and may do with it as it likes
//   MEMBER/KEY.gone     empty: the member believes that it has removed this folder
//
// KEY is file_key() of a path without links, in hexadecimal.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define FILES_VARIABLE "DUCTILE_FILES"
#define FILES_LIBRARY "ductile-files.so"

#define FACT_WRITTEN ".written"
#define FACT_REWOUND ".rewound"
#define FACT_LOG ".log"

enum Start {
    start_afresh,
    start_joining,  ///< It has decoys until its first epoch.
    start_again,    ///< A program without epochs, which goes on with the logs of earlier processes.
};

enum NoteKind {
    note_code,      ///< A program, library, script or module.
    note_argument,  ///< Read before the first epoch, and named in the process's arguments.
    note_read,      ///< Read before the first epoch.
    note_missing,   ///< Would have been.
    note_written,   ///< Also removed or renamed.
    note_truncated,
    note_shared,   ///< Written through a unit that other processes may hold without knowing it for output.
    note_rewound,  ///< Kept open and used from its beginning again and again: no log.
    note_decoy,    ///< The member has begun, when the file's decoy had `size` bytes.
};

/// The absolute path follows. Both go in one write, of no more than PIPE_BUF bytes.
struct FileNote {
    int64_t size;
    int64_t modified;  ///< mtime and ctime, in nanoseconds.
    int64_t changed;
    int32_t member;
    uint16_t kind;
    uint16_t path_length;
};

/// The distribution's files may differ among hosts, and an update of them must not stop a job from recovering.
static inline bool is_systems_file(const char* path) {
    static const char* const folders[] = {"/usr/lib/",  "/usr/lib64/", "/usr/libexec/", "/usr/bin/",
                                          "/usr/sbin/", "/usr/share/", "/lib/",         "/lib64/",
                                          "/bin/",      "/sbin/",      "/etc/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; ++i) {
        if (strncmp(path, folders[i], strlen(folders[i])) == 0) return true;
    }
    return false;
}

/// FNV-1a.
static inline uint64_t file_key(const char* path) {
    uint64_t key = 0xcbf29ce484222325U;
    for (; *path != '\0'; ++path) key = (key ^ (unsigned char)*path) * 0x100000001b3U;
    return key;
}
