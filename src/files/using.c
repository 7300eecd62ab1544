// The ways to write to an open file, to move in it, and to close it.

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/uio.h>
#include <unistd.h>

#include "files/descriptors.h"
#include "files/member.h"
#include "files/reading.h"

static __typeof__(&write) next_write(void) { return NEXT(write); }
static __typeof__(&close) next_close(void) { return NEXT(close); }

/// A signal handler may be the first to call them, and cannot look them up.
__attribute__((constructor)) static void look_up_early(void) {
    next_write();
    next_close();
}

EXPORTED ssize_t write(int fd, const void* data, size_t size) {
    note_write(fd);
    return next_write()(fd, data, size);
}

EXPORTED ssize_t writev(int fd, const struct iovec* parts, int count) {
    note_write(fd);
    return NEXT(writev)(fd, parts, count);
}

EXPORTED ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
    note_write(fd);
    note_seek(fd);
    return NEXT(pwrite)(fd, data, size, offset);
}

/// `from` is the position before.
static void announce_seek(int fd, off_t from, off_t offset, int whence) {
    const int error = errno;
    if (whence != SEEK_CUR || offset != 0) note_seek(fd);
    if (whence == SEEK_SET && offset == 0) note_rewind(fd, from);
    errno = error;
}

EXPORTED off_t lseek(int fd, off_t offset, int whence) {
    Path path;
    // That is how gfortran does position="append".
    if (whence == SEEK_END && is_opening_unit() && path_of_descriptor(path, fd)) note(note_appended, path, NULL);
    const off_t from = offset == 0 && whence == SEEK_SET && is_followed(fd) ? raw_seek(fd, 0, SEEK_CUR) : 0;
    const off_t result = NEXT(lseek)(fd, offset, whence);
    if (result >= 0) announce_seek(fd, from, offset, whence);
    return result;
}

static int descriptor_of(FILE* stream) {
    const int error = errno;
    const int fd = fileno(stream);
    errno = error;
    return fd;
}

EXPORTED int fseeko(FILE* stream, off_t offset, int whence) {
    const int fd = descriptor_of(stream);
    const off_t from = offset == 0 && whence == SEEK_SET && is_followed(fd) ? ftello(stream) : 0;
    const int result = NEXT(fseeko)(stream, offset, whence);
    if (result == 0) announce_seek(fd, from, offset, whence);
    return result;
}

EXPORTED void rewind(FILE* stream) {
    (void)fseeko(stream, 0, SEEK_SET);
    clearerr(stream);
}

EXPORTED int close(int fd) {
    note_close(fd);
    return next_close()(fd);
}

EXPORTED int fclose(FILE* stream) {
    const int fd = descriptor_of(stream);
    if (__fpending(stream) > 0) note_write(fd);
    note_close(fd);
    return NEXT(fclose)(stream);
}

EXPORTED off64_t lseek64(int fd, off64_t offset, int whence) __attribute__((alias("lseek")));
EXPORTED int fseek(FILE* stream, long offset, int whence) __attribute__((alias("fseeko")));
EXPORTED int fseeko64(FILE* stream, off64_t offset, int whence) __attribute__((alias("fseeko")));
EXPORTED ssize_t pwrite64(int fd, const void* data, size_t size, off64_t offset) __attribute__((alias("pwrite")));
