#pragma once

// What descriptors.c learns during an epoch, and epochs.c uses between two.

#include "files/descriptors.h"
#include "files/member.h"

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

/// NULL if the number is beyond the table.
struct Descriptor* find_descriptor(int fd);
/// No descriptor from this one on is followed.
int end_of_followed(void);
void follow(int fd, const struct statx* file);
/// Nobody tells of every descriptor that is closed, and its number may be another file's by now.
bool is_still_followed(int fd, struct statx* file);
/// The size as all hosts see it: on NFS, this sends off the process's own writes and passes the cache.
bool look_at(int fd, struct statx* file);
