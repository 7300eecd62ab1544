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

EXPORTED int unlink(const char* name) {
    int result = 0;
    return spares(AT_FDCWD, name, &result) ? result : NEXT(unlink)(name);
}

EXPORTED int remove(const char* name) {
    int result = 0;
    return spares(AT_FDCWD, name, &result) ? result : NEXT(remove)(name);
}

EXPORTED int unlinkat(int folder, const char* name, int flags) {
    int result = 0;
    return flags == 0 && spares(folder, name, &result) ? result : NEXT(unlinkat)(folder, name, flags);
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
    Path decoy;
    const bool has_decoy =
        announce_change(path, AT_FDCWD, name, true) && uses_decoys() && choose_decoy(decoy, path, O_WRONLY | O_TRUNC);
    return NEXT(truncate)(has_decoy ? decoy : name, length);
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
