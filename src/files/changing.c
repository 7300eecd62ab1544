// The ways to make, remove, rename and cut files and folders.

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "files/decoys.h"
#include "files/reading.h"

/// True if the change is the program's. `path` is then the name without links.
static bool announce_change(Path path, int folder, const char* name, bool follows) {
    const int error = errno;
    const bool is_programs = is_watching() && resolve(path, folder, name, follows);
    if (is_programs) note(note_written, path, NULL);
    errno = error;
    return is_programs;
}

/// True if the member only seems to have removed it.
static bool spares(int folder, const char* name, int* result) {
    Path path;
    return announce_change(path, folder, name, false) && uses_decoys() && pretend_to_remove(path, result);
}

static bool is_folder(int folder, const char* name) {
    const int error = errno;
    struct stat status;
    const bool is_one = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
    errno = error;
    return is_one;
}

/// What a folder held has been announced file by file.
static bool spares_folder(int folder, const char* name, int* result) {
    Path path;
    if (!is_watching() || !uses_decoys() || !is_folder(folder, name)) return false;
    return resolve(path, folder, name, false) && pretend_to_remove(path, result);
}

EXPORTED int unlinkat(int folder, const char* name, int flags) {
    int result = 0;
    const bool is_spared = (flags & AT_REMOVEDIR) != 0 ? spares_folder(folder, name, &result)
                                                       : !is_folder(folder, name) && spares(folder, name, &result);
    return is_spared ? result : NEXT(unlinkat)(folder, name, flags);
}

EXPORTED int unlink(const char* name) {
    int result = 0;
    return !is_folder(AT_FDCWD, name) && spares(AT_FDCWD, name, &result) ? result : NEXT(unlink)(name);
}

EXPORTED int rmdir(const char* name) {
    int result = 0;
    return spares_folder(AT_FDCWD, name, &result) ? result : NEXT(rmdir)(name);
}

EXPORTED int remove(const char* name) { return is_folder(AT_FDCWD, name) ? rmdir(name) : unlink(name); }

/// To make what is only hidden shows it again.
static int after_making(int result, int folder, const char* name, void (*reveal)(const char* path)) {
    const int error = errno;
    Path path;
    if ((result == 0 || error == EEXIST) && is_watching() && uses_decoys() && resolve(path, folder, name, false)) {
        if (result == 0) {
            claim(path);
        } else if (is_hidden(path)) {
            reveal(path);
            result = 0;
        }
    }
    errno = error;
    return result;
}

EXPORTED int mkdir(const char* name, mode_t mode) {
    return after_making(NEXT(mkdir)(name, mode), AT_FDCWD, name, show_empty);
}

EXPORTED int mkdirat(int folder, const char* name, mode_t mode) {
    return after_making(NEXT(mkdirat)(folder, name, mode), folder, name, show_empty);
}

EXPORTED char* mkdtemp(char* name) {
    return after_making(NEXT(mkdtemp)(name) == NULL ? -1 : 0, AT_FDCWD, name, show_empty) == 0 ? name : NULL;
}

EXPORTED int symlinkat(const char* text, int folder, const char* name) {
    return after_making(NEXT(symlinkat)(text, folder, name), folder, name, show);
}

EXPORTED int symlink(const char* text, const char* name) { return symlinkat(text, AT_FDCWD, name); }

EXPORTED int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
    const int result = NEXT(linkat)(from_folder, from, to_folder, to, flags);
    if (result == 0) claim_new_file(to_folder, to);
    return after_making(result, to_folder, to, show);
}

EXPORTED int link(const char* from, const char* to) { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }

static bool spares_in_rename(int from_folder, const char* from, int to_folder, const char* to, unsigned flags,
                             int* result) {
    Path source;
    Path target;
    struct stat status;
    const bool has_source = announce_change(source, from_folder, from, false);
    // mv first tries the folder's own name for what is to go into it.
    if (fstatat(to_folder, to, &status, 0) == 0 && S_ISDIR(status.st_mode) &&
        ((flags & RENAME_NOREPLACE) != 0 || !is_folder(from_folder, from))) {
        return false;
    }
    return announce_change(target, to_folder, to, false) && has_source && uses_decoys() &&
           pretend_to_rename(source, target, result);
}

EXPORTED int rename(const char* from, const char* to) {
    int result = 0;
    return spares_in_rename(AT_FDCWD, from, AT_FDCWD, to, 0, &result) ? result : NEXT(rename)(from, to);
}

EXPORTED int renameat(int from_folder, const char* from, int to_folder, const char* to) {
    int result = 0;
    if (spares_in_rename(from_folder, from, to_folder, to, 0, &result)) return result;
    return NEXT(renameat)(from_folder, from, to_folder, to);
}

EXPORTED int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
    int result = 0;
    if (spares_in_rename(from_folder, from, to_folder, to, flags, &result)) return result;
    return NEXT(renameat2)(from_folder, from, to_folder, to, flags);
}

EXPORTED int truncate(const char* name, off_t length) {
    Path path;
    ShortPath decoy;
    const bool has_decoy =
        announce_change(path, AT_FDCWD, name, true) && uses_decoys() && choose_decoy(decoy, path, O_WRONLY | O_TRUNC);
    return NEXT(truncate)(has_decoy ? decoy : name, length);
}

EXPORTED int ftruncate(int fd, off_t length) {
    const int error = errno;
    Path path;
    note_write(fd);
    if (length == 0 && is_watching() && uses_decoys() && path_of_descriptor(path, fd)) divert(fd, path);
    errno = error;
    return NEXT(ftruncate)(fd, length);
}

EXPORTED int truncate64(const char* name, off64_t length) __attribute__((alias("truncate")));
EXPORTED int ftruncate64(int fd, off64_t length) __attribute__((alias("ftruncate")));
