#include "files/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "files/decoys.h"
#include "files/reading.h"

struct Descriptor {
    bool is_unit;
    bool has_written;  ///< A unit, ever.
    bool has_read;
    bool is_followed;      ///< It was open for writing when the first epoch began.
    bool is_used;          ///< By a seek or a statement, in this epoch.
    bool goes_on_at_end;   ///< A unit whose file others have written.
    bool has_grown;        ///< Between two returns to its beginning.
    int32_t number;        ///< Of a unit that has written.
    bool was_last_writer;  ///< It has moved on to the end of its file in the last epoch.
    bool appends;          ///< Since the process has left the job.
    ino_t inode;
    off_t position;        ///< When this epoch began.
    off_t size;            ///< When the process last knew that nobody else had written.
    off_t size_at_rewind;  ///< 0 before the first.
    ino_t decoy_inode;     ///< Of the decoy that it had at first, or 0.
};

/// By number. Only the pages that are used take memory.
enum { most_descriptors = 1 << 16 };
static struct Descriptor descriptors[most_descriptors];
static int end_of_followed;
static _Atomic(bool) has_any_unit;
static bool is_past_first_epoch;

static struct Descriptor* find(int fd) { return fd >= 0 && fd < most_descriptors ? &descriptors[fd] : NULL; }

/// The size as all hosts see it: on NFS, this sends off the process's own writes and passes the cache.
static bool look_at(int fd, struct statx* file) {
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, file) == 0 && S_ISREG(file->stx_mode);
}

/// Nobody tells of a descriptor that is closed, and its number may be another file's by now.
static bool is_still_followed(int fd, struct statx* file) {
    struct Descriptor* const entry = find(fd);
    if (entry == NULL || !entry->is_followed) return false;
    entry->is_followed = look_at(fd, file) && file->stx_ino == entry->inode;
    return entry->is_followed;
}

void note_open(int fd, bool is_unit) {
    struct Descriptor* const entry = find(fd);
    if (entry != NULL) *entry = (struct Descriptor){.is_unit = is_unit};
    if (is_unit) has_any_unit = true;
}

static void note_positioning(int fd, bool is_to_beginning) {
    struct Descriptor* const entry = &descriptors[fd];
    entry->is_used = true;
    entry->goes_on_at_end = false;
    struct stat file;
    if (!entry->is_followed || !is_to_beginning || entry->has_grown || fstat(fd, &file) != 0) return;
    // A log may be read back, or have its head corrected, but then it has grown since the last time.
    entry->has_grown = entry->size_at_rewind > 0 && file.st_size > entry->size_at_rewind;
    Path path;
    if (entry->size_at_rewind > 0 && !entry->has_grown && file.st_ino == entry->inode && path_of_descriptor(path, fd)) {
        note(note_rewound, path, NULL);
    }
    entry->size_at_rewind = file.st_size;
}

void note_seek(int fd, bool is_to_beginning) {
    struct Descriptor* const entry = find(fd);
    if (entry == NULL || !entry->is_followed) return;
    if (!entry->is_unit) note_positioning(fd, is_to_beginning);
    if (entry->appends) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_APPEND);
    entry->appends = false;
}

bool has_units(void) { return has_any_unit; }

static struct Descriptor* find_unit(int fd) {
    struct Descriptor* const entry = find(fd);
    return entry != NULL && entry->is_unit ? entry : NULL;
}

void continue_unit(int fd) {
    if (find_unit(fd) != NULL) descriptors[fd].goes_on_at_end = true;
}

void note_unit_rewind(int fd) {
    if (find_unit(fd) != NULL) note_positioning(fd, true);
}

void note_unit_read(int fd) {
    struct Descriptor* const unit = find_unit(fd);
    if (unit == NULL) return;
    note_positioning(fd, false);
    Path path;
    if (!unit->has_read && !unit->has_written && path_of_descriptor(path, fd)) note_reading(AT_FDCWD, path, fd);
    unit->has_read = true;
}

off_t note_unit_write(int fd, int32_t number) {
    struct Descriptor* const unit = find_unit(fd);
    if (unit == NULL) return -1;
    Path path;
    struct statx file;
    if (!unit->has_written && path_of_descriptor(path, fd)) {
        note(note_written, path, NULL);
        if (uses_decoys()) divert(fd, path);
        if (unit->is_followed) note(note_shared, path, NULL);
        // What the file had when it was opened is the job's output, or else that of an earlier run.
        const bool is_output = start_kind() == start_joining && (is_resumed_job() || is_known(FACT_WRITTEN, path));
        if (unit->is_followed && !unit->is_used && is_output && !is_known(FACT_REWOUND, path)) continue_unit(fd);
    }
    if (!unit->has_written && look_at(fd, &file)) unit->inode = file.stx_ino;
    const bool goes_on_at_end = unit->goes_on_at_end;
    unit->has_written = true;
    unit->number = number;
    note_positioning(fd, false);
    return goes_on_at_end && look_at(fd, &file) ? (off_t)file.stx_size : -1;
}

/// For libductile to flush it. gfortran knows a unit's file by the inode that it had at first, which may be a decoy's.
EXPORTED bool ductile_files_written_unit(int fd, int32_t* number) {
    const struct Descriptor* const unit = find_unit(fd);
    // The number of one that has been closed may be an internal unit's by now, and flushing that crashes.
    struct statx file;
    if (unit == NULL || !unit->has_written || !look_at(fd, &file) || file.stx_ino != unit->inode) return false;
    *number = unit->number;
    return true;
}

static void follow_open_descriptors(void) {
    DIR* const folder = opendir("/proc/self/fd");
    if (folder == NULL) return;
    for (const struct dirent* name = NULL; (name = readdir(folder)) != NULL;) {
        const int fd = name->d_name[0] == '.' ? -1 : (int)strtol(name->d_name, NULL, 10);
        struct Descriptor* const entry = find(fd);
        struct statx file;
        Path path;
        if (entry == NULL || !look_at(fd, &file)) continue;
        const bool has_decoy = file_behind(path, fd);
        const int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        if (mode == O_RDONLY || (!has_decoy && !path_of_descriptor(path, fd))) continue;
        if (!entry->is_unit) note(note_written, path, NULL);
        entry->is_followed = true;
        entry->is_used = false;
        entry->inode = file.stx_ino;
        entry->position = raw_seek(fd, 0, SEEK_CUR);
        // One that was opened without truncating has missed what the job wrote before.
        const bool is_behind = uses_decoys() && mode == O_WRONLY && !entry->is_unit;
        entry->size = is_behind ? entry->position : (off_t)file.stx_size;
        entry->decoy_inode = has_decoy ? file.stx_ino : 0;
        if (fd >= end_of_followed) end_of_followed = fd + 1;
    }
    closedir(folder);
}

/// The real file, at the position where the process is to go on.
static int open_in_place_of(int fd, const char* path) {
    const struct Descriptor* const entry = &descriptors[fd];
    // As after `>log 2>&1`, they go on sharing one position.
    for (int twin = 0; twin < fd; ++twin) {
        const struct Descriptor* const other = &descriptors[twin];
        const bool are_streams = fd <= STDERR_FILENO;
        if (are_streams && other->decoy_inode == entry->decoy_inode) return fcntl(twin, F_DUPFD_CLOEXEC, 0);
    }
    const int flags = fcntl(fd, F_GETFL);
    const int file = raw_open(AT_FDCWD, path, (flags & (O_ACCMODE | O_APPEND | O_SYNC)) | O_CREAT | O_CLOEXEC, 0666);
    const off_t position = raw_seek(fd, 0, SEEK_CUR);
    const bool is_scratch = is_known(FACT_REWOUND, path);
    // The process will read back what it has written, and not what another has.
    if (is_scratch) copy_contents(fd, file);
    if (is_scratch || entry->is_unit || position != raw_seek(fd, 0, SEEK_END)) {
        raw_seek(file, position, SEEK_SET);
    } else {
        raw_seek(file, 0, SEEK_END);
    }
    if (!is_scratch) continue_unit(fd);
    return file;
}

static void leave_decoy(int fd) {
    struct Descriptor* const entry = &descriptors[fd];
    Path path;
    struct statx status;
    const int file = file_behind(path, fd) ? open_in_place_of(fd, path) : -1;
    if (file < 0) return;
    replace_descriptor(fd, file);
    if (!look_at(fd, &status)) return;
    entry->inode = status.stx_ino;
    entry->size = (off_t)status.stx_size;
}

static void catch_up(int fd, off_t size) {
    struct Descriptor* const entry = &descriptors[fd];
    const bool is_idle = !entry->is_used && raw_seek(fd, 0, SEEK_CUR) == entry->position;
    if (is_idle && size != entry->size && entry->is_unit) continue_unit(fd);
    if (is_idle && size != entry->size && !entry->is_unit && size > entry->position) raw_seek(fd, size, SEEK_SET);
}

/// The last words of one that has written a log must not land on the first lines of the next writer.
EXPORTED void ductile_files_leave(void) {
    for (int fd = 0; fd < end_of_followed; ++fd) {
        struct Descriptor* const entry = &descriptors[fd];
        if (!entry->is_followed || !entry->was_last_writer || (fcntl(fd, F_GETFL) & O_APPEND) != 0) continue;
        entry->appends = fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_APPEND) == 0;
    }
}

// libductile calls these two around each ductile_next_epoch, with all streams flushed.

EXPORTED void ductile_files_pause(void) {
    if (!is_watching()) return;
    note_libraries();
    set_watching(false);
    if (!is_past_first_epoch) follow_open_descriptors();
    struct statx file;
    for (int fd = 0; fd < end_of_followed; ++fd) {
        if (!is_still_followed(fd, &file)) continue;
        const off_t position = raw_seek(fd, 0, SEEK_CUR);
        descriptors[fd].was_last_writer = position != descriptors[fd].position && position == (off_t)file.stx_size;
    }
}

EXPORTED void ductile_files_resume(bool begins_epoch) {
    set_watching(true);
    if (!begins_epoch || !is_watching()) return;
    struct statx file;
    for (int fd = 0; fd < end_of_followed; ++fd) {
        struct Descriptor* const entry = &descriptors[fd];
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
    if (start_kind() == start_joining) retire_decoys();
    set_begun();
}
