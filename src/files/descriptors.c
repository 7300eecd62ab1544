#include "files/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "files/decoys.h"
#include "files/preamble.h"
#include "files/reading.h"
#include "files/updating.h"

struct Descriptor {
    bool is_unit;
    bool has_written;  ///< A unit, ever.
    bool has_read;
    bool only_reads;       ///< It is followed only until it has left its decoy.
    bool may_be_log;       ///< See note_possible_log.
    bool is_followed;      ///< It was open for writing when the first epoch began, or is a log.
    bool is_used;          ///< By a seek or a statement, in this epoch.
    bool has_moved;        ///< By reading or writing, before a rewind.
    bool is_rewound;       ///< By the last seek or statement, after it had moved.
    bool goes_on_at_end;   ///< A unit whose file others have written.
    bool was_last_writer;  ///< It has moved on to the end of its file in the last epoch.
    bool was_bystander;    ///< It has lain idle in the last epoch, while others wrote.
    bool appends;          ///< Since the process has left the job.
    int32_t number;        ///< Of a unit that has written.
    ino_t inode;
    off_t position;               ///< When this epoch began.
    off_t position_after_rewind;  ///< Not 0 if stdio has the beginning in its buffer.
    off_t size;                   ///< When the process last knew that nobody else had written.
    ino_t decoy_inode;            ///< Of the decoy that it had at first, or 0.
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

bool is_followed(int fd) { return find(fd) != NULL && descriptors[fd].is_followed; }

static void follow(int fd, const struct statx* file) {
    descriptors[fd].is_followed = true;
    descriptors[fd].inode = file->stx_ino;
    descriptors[fd].position = raw_seek(fd, 0, SEEK_CUR);
    descriptors[fd].size = (off_t)file->stx_size;
    if (fd >= end_of_followed) end_of_followed = fd + 1;
}

void note_possible_log(int fd) {
    struct stat file;
    if (find(fd) == NULL || fstat(fd, &file) != 0) return;
    follow(fd, &(struct statx){.stx_ino = file.st_ino, .stx_size = (uint64_t)file.st_size});
    descriptors[fd].may_be_log = true;
}

static void note_use(struct Descriptor* entry) {
    entry->is_used = true;
    entry->goes_on_at_end = entry->is_rewound = false;
}

void note_seek(int fd) {
    if (!is_followed(fd)) return;
    struct Descriptor* const entry = &descriptors[fd];
    if (!entry->is_unit) note_use(entry);
    if (entry->appends) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_APPEND);
    entry->appends = false;
}

void note_rewind(int fd, off_t from) {
    if (!is_followed(fd) || descriptors[fd].is_unit) return;
    struct Descriptor* const entry = &descriptors[fd];
    entry->has_moved = entry->has_moved || (from > 0 && from != entry->position);
    entry->is_rewound = entry->has_moved;
    entry->position_after_rewind = raw_seek(fd, 0, SEEK_CUR);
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
    struct Descriptor* const unit = find_unit(fd);
    if (unit == NULL) return;
    note_use(unit);
    unit->is_rewound = unit->has_moved;
}

void note_unit_read(int fd) {
    struct Descriptor* const unit = find_unit(fd);
    if (unit == NULL) return;
    note_use(unit);
    Path path;
    if (!unit->has_read && !unit->has_written && path_of_descriptor(path, fd)) note_reading(AT_FDCWD, path, fd);
    unit->has_read = true;
}

/// Or else what the file had when it was opened is that of an earlier run.
static bool has_jobs_output(const char* path) {
    if (start_kind() == start_afresh || is_known(FACT_REWOUND, path) || is_known(FACT_PREAMBLE, path)) return false;
    return is_resumed_job() || is_known(FACT_WRITTEN, path);
}

off_t note_unit_write(int fd, int32_t number) {
    struct Descriptor* const unit = find_unit(fd);
    if (unit == NULL) return -1;
    Path path;
    struct statx file;
    if (!unit->has_written && path_of_descriptor(path, fd)) {
        note(note_written, path, NULL);
        if (uses_decoys()) divert(fd, path);
        if (!has_decoy(path)) note_preamble_file(path);
        const bool is_from_before = unit->is_followed && !unit->may_be_log;
        if (is_from_before) note(note_shared, path, NULL);
        if (is_from_before && !unit->is_used && has_jobs_output(path)) continue_unit(fd);
    }
    if (!unit->has_written && look_at(fd, &file)) unit->inode = file.stx_ino;
    const bool goes_on_at_end = unit->goes_on_at_end;
    unit->has_written = true;
    unit->number = number;
    note_use(unit);
    unit->has_moved = unit->is_followed;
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
    const struct Descriptor* const entry = &descriptors[fd];
    if (entry->only_reads) {
        const int file = raw_open(AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
        raw_seek(file, raw_seek(fd, 0, SEEK_CUR), SEEK_SET);
        return file;
    }
    // As after `>log 2>&1`, they go on sharing one position.
    for (int twin = 0; twin < fd; ++twin) {
        const struct Descriptor* const other = &descriptors[twin];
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
    struct Descriptor* const entry = &descriptors[fd];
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
    return !descriptors[fd].is_used && raw_seek(fd, 0, SEEK_CUR) == descriptors[fd].position;
}

static void catch_up(int fd, off_t size) {
    const struct Descriptor* const entry = &descriptors[fd];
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
    for (int fd = 0; fd < end_of_followed; ++fd) {
        struct Descriptor* const entry = &descriptors[fd];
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
    for (int fd = 0; fd < end_of_followed; ++fd) {
        const struct Descriptor* const entry = &descriptors[fd];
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
    for (int fd = 0; fd < end_of_followed; ++fd) {
        if (!is_still_followed(fd, &file)) continue;
        const off_t position = raw_seek(fd, 0, SEEK_CUR);
        descriptors[fd].was_last_writer = position != descriptors[fd].position && position == (off_t)file.stx_size;
        descriptors[fd].was_bystander =
            is_past_first_epoch && is_idle(fd) && descriptors[fd].size != (off_t)file.stx_size;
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
    if (uses_decoys()) retire_decoys();
    set_begun();
}
