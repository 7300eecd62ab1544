#include "files/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>

#include "files/member.h"

struct Update {
    pid_t owner;   ///< 0 if there is none. After vfork, a child closes its descriptors in its parent's memory.
    bool is_read;  ///< The agent has been told so.
    FILE* stream;
    ino_t inode;
    struct timespec changed;
};

enum { most_updates = 1024 };
static struct Update updates[most_updates];

static struct Update* find(int fd) {
    return fd >= 0 && fd < most_updates && updates[fd].owner != 0 && updates[fd].owner == getpid() ? &updates[fd]
                                                                                                   : NULL;
}

bool begin_update(int fd, FILE* stream, const char* path) {
    struct stat status;
    // Writes through stdio show only afterwards, too late for a file that is known as an input already.
    if (fd >= most_updates || has_begun() || (stream != NULL && was_noted(note_read, path))) return false;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
    updates[fd] =
        (struct Update){.owner = getpid(), .stream = stream, .inode = status.st_ino, .changed = status.st_ctim};
    return true;
}

/// Tells the agent what the file is, and is true for an input.
static bool settle(int fd, bool may_be_input) {
    struct Update* const update = find(fd);
    if (update == NULL) return false;
    const int error = errno;
    Path path;
    struct stat status;
    bool is_input = false;
    if (fstat(fd, &status) == 0 && status.st_ino == update->inode && path_of_descriptor(path, fd)) {
        const bool is_unchanged = memcmp(&status.st_ctim, &update->changed, sizeof update->changed) == 0;
        is_input = may_be_input && (update->is_read || is_unchanged);
        if (!is_input) note(note_written, path, NULL);
        if (is_input && !update->is_read) note_reading(AT_FDCWD, path, fd);
    }
    update->is_read = true;
    if (!is_input) update->owner = 0;
    errno = error;
    return is_input;
}

void note_write(int fd) { settle(fd, false); }

void note_close(int fd) {
    if (settle(fd, true)) updates[fd].owner = 0;
}

bool stays_an_input(int fd) {
    const struct Update* const update = find(fd);
    if (update == NULL) return false;
    // Later writes are seen only if the program uses the descriptor itself: not a mapping, and not stdio's buffer.
    const bool is_plain = raw_seek(fd, 0, SEEK_CUR) > 0 && (update->stream == NULL || __fbufsize(update->stream) == 0);
    return settle(fd, is_plain);
}

__attribute__((destructor)) static void settle_all(void) {
    for (int fd = 0; fd < most_updates; ++fd) {
        if (updates[fd].owner != 0 && !updates[fd].is_read) stays_an_input(fd);
    }
}
