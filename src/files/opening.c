// The ways to open a file. stdio does not call the others by name, so it is served too.

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "files/decoys.h"
#include "files/descriptors.h"
#include "files/reading.h"

struct Opening {
    int folder;
    const char* name;
    int flags;
    FILE* stream;
    bool is_watched;
    bool has_decoy;
    bool continues_log;
    Path path;  ///< Without links, if either of the two above is true.
    ShortPath decoy;
};

/// A later process truncates a log as the first one did, and a restart file after reading it.
static bool is_log_to_continue(const char* path, int flags) {
    const bool is_stream = (flags & O_ACCMODE) == O_WRONLY || is_opening_unit();
    if (!is_known(FACT_LOG, path) || is_claimed(path)) return false;
    if (start_kind() != start_again) return (flags & O_TRUNC) != 0 || is_opening_unit();
    return is_stream && !was_noted(note_read, path);
}

/// Gives the name that is to be opened.
static const char* begin(struct Opening* opening, int folder, const char* name, int flags) {
    opening->folder = folder;
    opening->name = name;
    opening->flags = flags;
    opening->stream = NULL;
    opening->has_decoy = opening->continues_log = opening->is_watched = false;
    if (name == NULL || !is_watching()) return name;

    const int error = errno;
    if ((flags & (O_DIRECTORY | O_PATH)) != 0) {
        if (hides_anything() && resolve(opening->path, folder, name, true) && is_hidden(opening->path)) name = "";
        errno = error;
        return name;
    }
    opening->is_watched = true;
    const bool writes = (flags & O_ACCMODE) != O_RDONLY;
    const bool may_divert = uses_decoys() && (writes || really_exists(member_folder()));
    const bool may_continue =
        writes && (flags & (O_APPEND | O_EXCL)) == 0 && (start_kind() == start_again || has_begun()) && has_logs();
    const bool may_have_own = !writes && !may_divert && keeps_own_preambles();
    if ((may_divert || may_continue || may_have_own) && resolve(opening->path, folder, name, true)) {
        opening->has_decoy = may_have_own ? choose_own_preamble(opening->decoy, opening->path)
                                          : may_divert && choose_decoy(opening->decoy, opening->path, flags);
        opening->continues_log = may_continue && is_log_to_continue(opening->path, flags);
    }
    errno = error;
    if (opening->continues_log) return "/dev/null";
    return opening->has_decoy ? opening->decoy : name;
}

static void continue_log(const struct Opening* opening, int fd) {
    const int file = raw_open(AT_FDCWD, opening->path, (opening->flags & O_ACCMODE) | O_CREAT | O_CLOEXEC, 0666);
    if (!is_opening_unit()) raw_seek(file, 0, SEEK_END);
    replace_descriptor(fd, file);
    claim(opening->path);
    continue_unit(fd);
    if (has_begun()) tell(note_log, opening->path, 0);
}

static void note_writing(const struct Opening* opening, int fd) {
    const char* const path = opening->path;
    const bool truncates = (opening->flags & O_TRUNC) != 0;
    const bool appends = (opening->flags & O_APPEND) != 0;
    if ((truncates || is_opening_unit()) && has_begun() && is_first_time(note_log, path)) note_possible_log(fd);
    if (is_opening_unit() && !truncates) return;
    const bool updates = (opening->flags & O_ACCMODE) == O_RDWR && !truncates && !appends && !opening->has_decoy;
    if (updates && begin_update(fd, opening->stream, path)) return;
    if (truncates && !opening->has_decoy) note_preamble_file(path);

    struct stat status;
    if (truncates && !uses_decoys() && !has_begun() && fstat(fd, &status) == 0) {
        note(note_truncated, path, &status);
    } else {
        note(appends ? note_appended : note_written, path, NULL);
    }
}

static int end(struct Opening* opening, int fd) {
    if (!opening->is_watched) return fd;
    const int error = errno;
    if (fd >= 0) {
        note_open(fd, is_opening_unit());
        if (opening->continues_log) continue_log(opening, fd);
        if ((opening->flags & O_EXCL) != 0 && !opening->has_decoy) claim_new_file(opening->folder, opening->name);
        if ((opening->flags & O_ACCMODE) == O_RDONLY) {
            if (!opening->has_decoy) note_reading(opening->folder, opening->name, fd);
        } else if (opening->has_decoy || path_of_descriptor(opening->path, fd)) {
            note_writing(opening, fd);
        }
        note_libraries();
    } else if (error == ENOENT && !opening->has_decoy) {
        note_reading(opening->folder, opening->name, -1);
    }
    errno = error;
    return fd;
}

static int open_file(int folder, const char* name, int flags, mode_t mode) {
    struct Opening opening;
    name = begin(&opening, folder, name, flags);
    // Tools that follow I/O know open best.
    return end(&opening,
               folder == AT_FDCWD ? NEXT(open64)(name, flags, mode) : NEXT(openat64)(folder, name, flags, mode));
}

static mode_t mode_among(int flags, va_list arguments) {
    return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

EXPORTED int open(const char* name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = mode_among(flags, arguments);
    va_end(arguments);
    return open_file(AT_FDCWD, name, flags, mode);
}

EXPORTED int openat(int folder, const char* name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = mode_among(flags, arguments);
    va_end(arguments);
    return open_file(folder, name, flags, mode);
}

EXPORTED int creat(const char* name, mode_t mode) {
    return open_file(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

// What _FORTIFY_SOURCE makes of a call without a mode.
// NOLINTBEGIN(readability-identifier-naming)
EXPORTED int __open_2(const char* name, int flags) { return open_file(AT_FDCWD, name, flags, 0); }
EXPORTED int __openat_2(int folder, const char* name, int flags) { return open_file(folder, name, flags, 0); }
EXPORTED int __open64_2(const char* name, int flags) { return open_file(AT_FDCWD, name, flags, 0); }
EXPORTED int __openat64_2(int folder, const char* name, int flags) { return open_file(folder, name, flags, 0); }
// NOLINTEND(readability-identifier-naming)

EXPORTED int mkostemps(char* name, int suffix_length, int flags) {
    const int fd = NEXT(mkostemps)(name, suffix_length, flags);
    if (fd >= 0) claim_new_file(AT_FDCWD, name);
    return fd;
}

EXPORTED int mkstemp(char* name) { return mkostemps(name, 0, 0); }
EXPORTED int mkostemp(char* name, int flags) { return mkostemps(name, 0, flags); }
EXPORTED int mkstemps(char* name, int suffix_length) { return mkostemps(name, suffix_length, 0); }

static int flags_of(const char* mode) {
    const int access = strchr(mode, '+') != NULL ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
    if (*mode == 'w') return access | O_CREAT | (strchr(mode, 'x') != NULL ? O_EXCL : O_TRUNC);
    return *mode == 'a' ? access | O_CREAT | O_APPEND : access;
}

static FILE* end_with_stream(struct Opening* opening, FILE* stream) {
    opening->stream = stream;
    end(opening, stream == NULL ? -1 : fileno(stream));
    return stream;
}

EXPORTED FILE* fopen(const char* name, const char* mode) {
    struct Opening opening;
    name = begin(&opening, AT_FDCWD, name, flags_of(mode));
    return end_with_stream(&opening, NEXT(fopen64)(name, mode));
}

EXPORTED FILE* freopen(const char* name, const char* mode, FILE* stream) {
    struct Opening opening;
    note_write(fileno(stream));
    name = begin(&opening, AT_FDCWD, name, flags_of(mode));
    return end_with_stream(&opening, NEXT(freopen64)(name, mode, stream));
}

_Static_assert(sizeof(off_t) == sizeof(off64_t), "each function stands for its namesake for large files too");
EXPORTED int open64(const char* name, int flags, ...) __attribute__((alias("open")));
EXPORTED int openat64(int folder, const char* name, int flags, ...) __attribute__((alias("openat")));
EXPORTED int creat64(const char* name, mode_t mode) __attribute__((alias("creat")));
EXPORTED FILE* fopen64(const char* name, const char* mode) __attribute__((alias("fopen")));
EXPORTED FILE* freopen64(const char* name, const char* mode, FILE* stream) __attribute__((alias("freopen")));
EXPORTED int mkstemp64(char* name) __attribute__((alias("mkstemp")));
EXPORTED int mkostemp64(char* name, int flags) __attribute__((alias("mkostemp")));
EXPORTED int mkstemps64(char* name, int suffix_length) __attribute__((alias("mkstemps")));
EXPORTED int mkostemps64(char* name, int suffix_length, int flags) __attribute__((alias("mkostemps")));
