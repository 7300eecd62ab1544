// The other ways to change a file or a position in it.

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "files/decoys.h"
#include "files/descriptors.h"

/// True if the change is the program's. `path` is then the name without links.
static bool announce_change(Path path, int folder, const char* name, bool follows) {
    const int error = errno;
    const bool is_programs = is_watching() && resolve(path, folder, name, follows);
    if (is_programs) note(note_written, path, NULL);
    errno = error;
    return is_programs;
}

/// True if a decoy has taken the blow.
static bool spares(int folder, const char* name, int* result) {
    struct stat status;
    Path path;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)) return false;
    return announce_change(path, folder, name, false) && uses_decoys() && remove_decoy(path, result);
}

static int after_removing_folder(int folder, const char* name, int result) {
    if (result == 0 || errno != ENOTEMPTY) return result;
    Path path;
    const bool pretends = is_watching() && uses_decoys() && resolve(path, folder, name, false);
    if (pretends) pretend_folder_is_gone(path);
    errno = ENOTEMPTY;
    return pretends ? 0 : result;
}

EXPORTED int rmdir(const char* name) { return after_removing_folder(AT_FDCWD, name, NEXT(rmdir)(name)); }

EXPORTED int mkdir(const char* name, mode_t mode) {
    const int result = NEXT(mkdir)(name, mode);
    if (result == 0 || errno != EEXIST) return result;
    Path path;
    const bool pretends =
        is_watching() && uses_decoys() && resolve(path, AT_FDCWD, name, false) && pretend_folder_is_back(path);
    errno = EEXIST;
    return pretends ? 0 : result;
}

EXPORTED int link(const char* from, const char* to) {
    const int result = NEXT(link)(from, to);
    if (result == 0) claim_new_file(AT_FDCWD, to);
    return result;
}

EXPORTED int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
    const int result = NEXT(linkat)(from_folder, from, to_folder, to, flags);
    if (result == 0) claim_new_file(to_folder, to);
    return result;
}

EXPORTED int unlink(const char* name) {
    int result = 0;
    return spares(AT_FDCWD, name, &result) ? result : NEXT(unlink)(name);
}

EXPORTED int remove(const char* name) {
    int result = 0;
    return spares(AT_FDCWD, name, &result) ? result : after_removing_folder(AT_FDCWD, name, NEXT(remove)(name));
}

EXPORTED int unlinkat(int folder, const char* name, int flags) {
    int result = 0;
    if (flags == 0 && spares(folder, name, &result)) return result;
    return after_removing_folder(folder, name, NEXT(unlinkat)(folder, name, flags));
}

static bool spares_in_rename(int from_folder, const char* from, int to_folder, const char* to, int* result) {
    Path source;
    Path target;
    const bool has_source = announce_change(source, from_folder, from, false);
    struct stat status;
    // mv first tries the folder's own name for a file that is to go into it.
    if (fstatat(to_folder, to, &status, 0) == 0 && S_ISDIR(status.st_mode)) return false;
    return announce_change(target, to_folder, to, false) && has_source && uses_decoys() &&
           rename_decoy(source, target, result);
}

EXPORTED int rename(const char* from, const char* to) {
    int result = 0;
    return spares_in_rename(AT_FDCWD, from, AT_FDCWD, to, &result) ? result : NEXT(rename)(from, to);
}

EXPORTED int renameat(int from_folder, const char* from, int to_folder, const char* to) {
    int result = 0;
    if (spares_in_rename(from_folder, from, to_folder, to, &result)) return result;
    return NEXT(renameat)(from_folder, from, to_folder, to);
}

EXPORTED int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
    int result = 0;
    if (spares_in_rename(from_folder, from, to_folder, to, &result)) return result;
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
    if (length == 0 && is_watching() && uses_decoys() && path_of_descriptor(path, fd)) divert(fd, path);
    errno = error;
    return NEXT(ftruncate)(fd, length);
}

EXPORTED ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
    note_seek(fd, false);
    return NEXT(pwrite)(fd, data, size, offset);
}

static void announce_seek(int fd, off_t offset, int whence) {
    if (whence == SEEK_SET) note_seek(fd, offset == 0);
}

EXPORTED off_t lseek(int fd, off_t offset, int whence) {
    announce_seek(fd, offset, whence);
    return NEXT(lseek)(fd, offset, whence);
}

EXPORTED int fseeko(FILE* stream, off_t offset, int whence) {
    const int error = errno;
    const int result = NEXT(fseeko)(stream, offset, whence);
    if (result != 0) return result;
    // The seek has flushed the stream, so that the file has its full size.
    announce_seek(fileno(stream), offset, whence);
    errno = error;
    return 0;
}

EXPORTED void rewind(FILE* stream) {
    NEXT(rewind)(stream);
    const int error = errno;
    announce_seek(fileno(stream), 0, SEEK_SET);
    errno = error;
}

EXPORTED int truncate64(const char* name, off64_t length) __attribute__((alias("truncate")));
EXPORTED off64_t lseek64(int fd, off64_t offset, int whence) __attribute__((alias("lseek")));
EXPORTED int fseek(FILE* stream, long offset, int whence) __attribute__((alias("fseeko")));
EXPORTED int fseeko64(FILE* stream, off64_t offset, int whence) __attribute__((alias("fseeko")));
EXPORTED int ftruncate64(int fd, off64_t length) __attribute__((alias("ftruncate")));
EXPORTED ssize_t pwrite64(int fd, const void* data, size_t size, off64_t offset) __attribute__((alias("pwrite")));
