// What happens to a process's descriptors when an epoch ends or begins. libductile calls the exported functions.

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "files/decoys.h"
#include "files/descriptor_table.h"
#include "files/reading.h"

static bool is_past_first_epoch;

static void follow_open_descriptors(void) {
    DIR* const folder = opendir("/proc/self/fd");
    if (folder == NULL) return;
    for (const struct dirent* name = NULL; (name = readdir(folder)) != NULL;) {
        const int fd = name->d_name[0] == '.' ? -1 : (int)strtol(name->d_name, NULL, 10);
        struct Descriptor* const entry = find_descriptor(fd);
        struct statx file;
        Path path;
        if (entry == NULL || !look_at(fd, &file)) continue;
        const bool has_decoy = file_behind(path, fd);
        const int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        if (mode == O_RDONLY && has_decoy) {
            follow(fd, &file);
            entry->decoy_inode = file.stx_ino;
            entry->only_reads = true;
        }
        if (mode == O_RDONLY || (!has_decoy && !path_of_descriptor(path, fd))) continue;
        if (stays_an_input(fd)) continue;
        if (!entry->is_unit) note(note_written, path, NULL);
        if (entry->is_unit && !entry->has_read && !has_decoy) note_preamble_file(path);
        follow(fd, &file);
        entry->is_used = false;
        // One that was opened without truncating has missed what the job wrote before.
        if (uses_decoys() && mode == O_WRONLY && !entry->is_unit) entry->size = entry->position;
        entry->decoy_inode = has_decoy ? file.stx_ino : 0;
    }
    closedir(folder);
}

/// Takes what is written to it, and keeps it from everybody.
static int open_sink(void) { return memfd_create("ductile-sink", MFD_CLOEXEC); }

/// The real file, at the position where the process is to go on.
static int open_in_place_of(int fd, const char* path) {
    const struct Descriptor* const entry = find_descriptor(fd);
    if (entry->only_reads) {
        const int file = raw_open(AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
        raw_seek(file, raw_seek(fd, 0, SEEK_CUR), SEEK_SET);
        return file;
    }
    // As after `>log 2>&1`, they go on sharing one position.
    for (int twin = 0; twin < fd; ++twin) {
        const struct Descriptor* const other = find_descriptor(twin);
        const bool are_streams = fd <= STDERR_FILENO;
        if (are_streams && !other->only_reads && other->decoy_inode == entry->decoy_inode)
            return fcntl(twin, F_DUPFD_CLOEXEC, 0);
    }
    // Its writer never leaves, and the end of a second stream would spoil it.
    if (is_compressed(path)) return open_sink();
    const int flags = fcntl(fd, F_GETFL);
    const int file = raw_open(AT_FDCWD, path, (flags & (O_ACCMODE | O_APPEND | O_SYNC)) | O_CREAT | O_CLOEXEC, 0666);
    const off_t position = raw_seek(fd, 0, SEEK_CUR);
    const bool is_rewound = is_known(FACT_REWOUND, path);
    if (entry->is_unit || position != raw_seek(fd, 0, SEEK_END)) {
        raw_seek(file, position, SEEK_SET);
    } else if (!is_rewound) {
        raw_seek(file, 0, SEEK_END);
    }
    if (!is_rewound) continue_unit(fd);
    return file;
}

static void leave_decoy(int fd) {
    struct Descriptor* const entry = find_descriptor(fd);
    Path path;
    struct statx status;
    const int file = file_behind(path, fd) ? open_in_place_of(fd, path) : -1;
    entry->is_followed = !entry->only_reads;
    if (file < 0) return;
    replace_descriptor(fd, file);
    if (!look_at(fd, &status)) return;
    entry->inode = status.stx_ino;
    entry->size = (off_t)status.stx_size;
}

static bool is_idle(int fd) {
    return !find_descriptor(fd)->is_used && raw_seek(fd, 0, SEEK_CUR) == find_descriptor(fd)->position;
}

static void catch_up(int fd, off_t size) {
    const struct Descriptor* const entry = find_descriptor(fd);
    Path path;
    if (!is_idle(fd) || size == entry->size) return;
    if (path_of_descriptor(path, fd) && is_known(FACT_REWOUND, path)) return;
    continue_unit(fd);
    if (!entry->is_unit && size > entry->position) raw_seek(fd, size, SEEK_SET);
}

/// The last words of one that has written a log must not land on the first lines of the next writer. Those of one that
/// has not, such as the trailer of a format, do not belong in the middle of the file.
EXPORTED void ductile_files_leave(void) {
    struct statx file;
    for (int fd = 0; fd < end_of_followed(); ++fd) {
        struct Descriptor* const entry = find_descriptor(fd);
        const int flags = fcntl(fd, F_GETFL);
        if (!is_still_followed(fd, &file) || (flags & O_APPEND) != 0) continue;
        if (entry->was_bystander && fd > STDERR_FILENO && (flags & O_ACCMODE) == O_WRONLY) {
            replace_descriptor(fd, open_sink());
        } else if (entry->was_last_writer || (entry->was_bystander && fd <= STDERR_FILENO)) {
            entry->appends = fcntl(fd, F_SETFL, flags | O_APPEND) == 0;
        }
    }
}

/// Tells the agent how the next writer of each file is to go on. Gives the path of one that nobody else can go on
/// with, or NULL.
static const char* list_files(bool is_in_epoch) {
    static Path compressed;
    *compressed = '\0';
    if (!is_watching()) return NULL;
    for (int fd = 0; fd < end_of_followed(); ++fd) {
        const struct Descriptor* const entry = find_descriptor(fd);
        struct statx file;
        Path path;
        if (!is_still_followed(fd, &file) || file.stx_nlink == 0 || !path_of_descriptor(path, fd)) continue;
        if (entry->is_unit && !entry->has_written) continue;
        if (entry->is_rewound && (entry->is_unit || raw_seek(fd, 0, SEEK_CUR) == entry->position_after_rewind)) {
            tell(note_rewound, path, 0);
        } else if (entry->may_be_log) {
            claim(path);
            tell(note_log, path, 0);
        } else if (is_compressed(path)) {
            memcpy(compressed, path, sizeof path);
            tell(note_compressed, path, 0);
        }
    }
    tell(note_listed, "", is_in_epoch);
    return *compressed != '\0' ? compressed : NULL;
}

/// libductile calls it before each resize and snapshot, with all streams flushed.
EXPORTED const char* ductile_files_list(void) { return list_files(true); }

// libductile calls these two around each ductile_next_epoch, with all streams flushed.

EXPORTED void ductile_files_pause(void) {
    if (!is_watching()) return;
    note_libraries();
    if (is_past_first_epoch) {
        list_files(false);
    } else {
        follow_open_descriptors();
        report_preamble_files();
    }
    set_watching(false);
    struct statx file;
    for (int fd = 0; fd < end_of_followed(); ++fd) {
        if (!is_still_followed(fd, &file)) continue;
        const off_t position = raw_seek(fd, 0, SEEK_CUR);
        find_descriptor(fd)->was_last_writer =
            position != find_descriptor(fd)->position && position == (off_t)file.stx_size;
        find_descriptor(fd)->was_bystander =
            is_past_first_epoch && is_idle(fd) && find_descriptor(fd)->size != (off_t)file.stx_size;
    }
}

EXPORTED void ductile_files_resume(bool begins_epoch) {
    set_watching(true);
    if (!begins_epoch || !is_watching()) return;
    struct statx file;
    for (int fd = 0; fd < end_of_followed(); ++fd) {
        struct Descriptor* const entry = find_descriptor(fd);
        if (!is_still_followed(fd, &file)) continue;
        if (!is_past_first_epoch && entry->decoy_inode != 0) {
            leave_decoy(fd);
        } else {
            catch_up(fd, (off_t)file.stx_size);
            entry->size = (off_t)file.stx_size;
        }
        entry->is_used = false;
        entry->position = raw_seek(fd, 0, SEEK_CUR);
    }
    if (is_past_first_epoch) return;
    is_past_first_epoch = true;
    note_libraries();
    if (uses_decoys()) retire_decoys();
    set_begun();
}
