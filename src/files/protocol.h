#pragma once

// What the agent and the library that it preloads into a job's processes agree on.
//
// The agent makes a folder for the job, and names it in DUCTILE_FILES as "START MEMBER FOLDER". It holds:
//
//   notes               a FIFO, to which processes write a FileNote for each file that they use
//   KEY.FACT            empty: the job has shown that fact about the file; see FACT_*
//   KEY.DIGEST          empty: it has had this digest_of() before any epoch touched it
//   resumed             empty: the job goes on from another's snapshot, so any file may be its output
//   logs                empty: some file has FACT_LOG
//   MEMBER.begun        empty: that member has begun an epoch
//   MEMBER/KEY          a decoy: what the member has in place of the file until then
//   MEMBER/KEY.path     a link to that file
//   MEMBER/KEY.own      a link to a file that the member has made or taken over, and may do with as it likes
//   MEMBER/KEY.made     a link to a file that the member has really written before its first epoch
//   MEMBER/KEY.kept     a decoy that may still be read; see preamble.h
//   MEMBER/keeps        empty: there is such a decoy
//   MEMBER/KEY.view     a link to a letter and the path: whether the member sees what is there; see hiding.c
//   MEMBER/hides        empty: there is such a link
//
// KEY is file_key() of a path without links, in hexadecimal.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define FILES_VARIABLE "DUCTILE_FILES"
#define FILES_LIBRARY "ductile-files.so"

#define FACT_WRITTEN ".written"
#define FACT_REWOUND ".rewound"
#define FACT_LOG ".log"
#define FACT_PREAMBLE ".preamble"

enum Start {
    start_afresh,
    start_joining,    ///< It has decoys until its first epoch.
    start_restoring,  ///< The same, but no other process of the job runs.
    start_again,      ///< A program without epochs, which goes on with the logs of earlier processes.
};

enum NoteKind {
    note_code,      ///< A program, library, script or module.
    note_argument,  ///< Read before the first epoch, and named in the process's arguments.
    note_read,      ///< Read before the first epoch.
    note_missing,   ///< Would have been.
    note_written,   ///< Also removed or renamed.
    note_truncated,
    note_appended,
    note_shared,    ///< Written through a unit that other processes may hold without knowing it for output.
    note_preamble,  ///< Written before the job's first epoch. `size` is its digest then.
    // Before a resize or snapshot, a process lists its open files with these three.
    note_log,         ///< Opened in an epoch, and only once.
    note_rewound,     ///< It stands at the beginning, after the process has used it.
    note_compressed,  ///< Opened before the first epoch.
    note_listed,      ///< That was all. `size` is 0 at the end of an epoch, and else 1.
    note_decoy,       ///< The member has begun, when the file's decoy had `size` bytes.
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
static inline uint64_t add_to_hash(uint64_t hash, const char* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i) hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3U;
    return hash;
}

static inline uint64_t file_key(const char* path) { return add_to_hash(0xcbf29ce484222325U, path, strlen(path)); }

/// Of the rest of a file; 0 if that is more than 1 MiB or cannot be read.
static inline int64_t digest_of(int fd) {
    uint64_t hash = file_key("");
    char bytes[4096];
    for (int blocks = 0; blocks <= 256; ++blocks) {
        const ssize_t count = read(fd, bytes, sizeof bytes);
        if (count <= 0) return count == 0 ? (int64_t)hash : 0;
        hash = add_to_hash(hash, bytes, (size_t)count);
    }
    return 0;
}
