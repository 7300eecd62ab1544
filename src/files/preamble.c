#include "files/decoys.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

void note_preamble_file(const char* path) {
    // A program without MPI may write millions, and never reports them.
    enum { most_files = 256 };
    static _Atomic(int) count;
    if (start_kind() == start_again || count >= most_files || has_begun() || has_mark(path, ".made")) return;
    if (start_kind() == start_afresh || is_claimed(path) ||
        (start_kind() == start_restoring && is_known(FACT_PREAMBLE, path))) {
        count += set_mark(path, ".made", path);
    }
}

static int64_t digest_of_file(const char* path) {
    struct stat status;
    if (raw_stat(AT_FDCWD, path, &status, 0) != 0 || !S_ISREG(status.st_mode)) return 0;
    const int fd = raw_open(AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    const int64_t digest = digest_of(fd);
    // Closing it would end the process's own locks on the file.
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK || lock.l_pid != getpid()) raw_close(fd);
    return digest;
}

static void report(const char* path, const void* unused) {
    (void)unused;
    const int64_t digest = digest_of_file(path);
    if (digest != 0) tell(note_preamble, path, digest);
}

void report_preamble_files(void) { for_each_mark(".made", report, NULL); }

void keep_own_preamble(const char* path, const char* decoy) {
    if (!is_known(FACT_PREAMBLE, path) || digest_of_file(decoy) == digest_of_file(path)) return;
    ShortPath name;
    name_in_member_folder(name, path, ".kept");
    syscall(SYS_linkat, AT_FDCWD, decoy, AT_FDCWD, name, 0);
    set_flag("/keeps");
}

bool keeps_own_preambles(void) { return start_kind() == start_joining && has_flag("/keeps"); }

bool choose_own_preamble(ShortPath kept, const char* path) {
    name_in_member_folder(kept, path, ".kept");
    if (!really_exists(kept)) return false;
    char fact[24];
    snprintf(fact, sizeof fact, ".%016llx", (unsigned long long)digest_of_file(path));
    if (is_known(fact, path)) return true;
    raw_unlink(kept);
    return false;
}
