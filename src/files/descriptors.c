#include "files/descriptors.h"

#include <fcntl.h>

#include "files/decoys.h"
#include "files/descriptor_table.h"
#include "files/reading.h"

/// By number. Only the pages that are used take memory.
enum { most_descriptors = 1 << 16 };
static struct Descriptor descriptors[most_descriptors];
static int followed_end;
static _Atomic(bool) has_any_unit;

int end_of_followed(void) { return followed_end; }

struct Descriptor* find_descriptor(int fd) {
    return fd >= 0 && fd < most_descriptors ? &descriptors[fd] : NULL;
}

bool look_at(int fd, struct statx* file) {
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, file) == 0 && S_ISREG(file->stx_mode);
}

bool is_still_followed(int fd, struct statx* file) {
    struct Descriptor* const entry = find_descriptor(fd);
    if (entry == NULL || !entry->is_followed) return false;
    entry->is_followed = look_at(fd, file) && file->stx_ino == entry->inode;
    return entry->is_followed;
}

void note_open(int fd, bool is_unit) {
    struct Descriptor* const entry = find_descriptor(fd);
    if (entry != NULL) *entry = (struct Descriptor){.is_unit = is_unit};
    if (is_unit) has_any_unit = true;
}

bool is_followed(int fd) { return find_descriptor(fd) != NULL && descriptors[fd].is_followed; }

void follow(int fd, const struct statx* file) {
    descriptors[fd].is_followed = true;
    descriptors[fd].inode = file->stx_ino;
    descriptors[fd].position = raw_seek(fd, 0, SEEK_CUR);
    descriptors[fd].size = (off_t)file->stx_size;
    if (fd >= followed_end) followed_end = fd + 1;
}

void note_possible_log(int fd) {
    struct stat file;
    if (find_descriptor(fd) == NULL || fstat(fd, &file) != 0) return;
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
    struct Descriptor* const entry = find_descriptor(fd);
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
