#include "files/decoys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

bool uses_decoys(void) { return (start_kind() == start_joining || start_kind() == start_restoring) && !has_begun(); }

bool has_decoy(const char* path) { return has_mark(path, ".path"); }

void claim(const char* path) { set_mark(path, ".own", path); }

bool is_claimed(const char* path) { return has_mark(path, ".own"); }

bool is_compressed(const char* path) {
    return ends_with(path, ".gz") || ends_with(path, ".bz2") || ends_with(path, ".xz") || ends_with(path, ".zst");
}

/// Its type, if it exists and the member has to spare it; else 0.
static mode_t type_of_jobs(const char* path) {
    struct stat status;
    if (raw_stat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0 || is_claimed(path)) return 0;
    // At the snapshot it had only what the code before the loop gave it, so that code may do it again.
    if (start_kind() == start_restoring && is_known(FACT_PREAMBLE, path)) return 0;
    return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? status.st_mode & S_IFMT : 0;
}

static bool is_jobs_file(const char* path) { return S_ISREG(type_of_jobs(path)); }

void claim_new_file(int folder, const char* name) {
    const int error = errno;
    Path path;
    if (is_watching() && resolve(path, folder, name, false)) {
        note(note_written, path, NULL);
        if (uses_decoys()) claim(path);
    }
    errno = error;
}

/// The decoy itself does not exist yet.
static bool add_decoy(ShortPath decoy, const char* path) {
    name_in_member_folder(decoy, path, "");
    return set_mark(path, ".path", path);
}

static void drop_decoy(const char* path) {
    clear_mark(path, "");
    clear_mark(path, ".path");
}

bool choose_decoy(ShortPath decoy, const char* path, int flags) {
    name_in_member_folder(decoy, path, "");
    if (has_decoy(path)) return true;
    const bool creates = (flags & O_CREAT) != 0;
    if (is_hidden(path)) {
        if (!creates) return true;
        if (is_jobs_file(path)) return add_decoy(decoy, path);
        // It is a link, or is to be made anew anyway.
        if (type_of_jobs(path) == 0) raw_unlink(path);
    }
    if (creates && !really_exists(path)) claim(path);
    // Even to append the head of a second stream spoils the first.
    const bool spoils = (flags & O_TRUNC) != 0 || ((flags & O_APPEND) != 0 && is_compressed(path));
    if (!spoils || !is_jobs_file(path) || access(path, W_OK) != 0 || !add_decoy(decoy, path)) return false;
    make_empty_file(decoy);
    return true;
}

void divert(int fd, const char* path) {
    ShortPath decoy;
    if (!is_jobs_file(path) || !add_decoy(decoy, path)) return;
    const int other =
        raw_open(AT_FDCWD, decoy, (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) | O_CREAT | O_CLOEXEC, 0600);
    if (other < 0) return;
    raw_seek(other, raw_seek(fd, 0, SEEK_CUR), SEEK_SET);
    replace_descriptor(fd, other);
}

static bool fail_for_absence(int* result) {
    errno = ENOENT;
    *result = -1;
    return true;
}

bool pretend_to_remove(const char* path, int* result) {
    if (is_hidden(path)) return fail_for_absence(result);
    if (!has_decoy(path) && type_of_jobs(path) == 0) return false;
    drop_decoy(path);
    hide(path);
    *result = 0;
    return true;
}

static int move_into_decoy(const char* from, const char* decoy) {
    const int source = raw_open(AT_FDCWD, from, O_RDONLY | O_CLOEXEC, 0);
    const int target = raw_open(AT_FDCWD, decoy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool is_copied = copy_contents(source, target);
    raw_close(source);
    raw_close(target);
    return is_copied ? raw_unlink(from) : -1;
}

bool pretend_to_rename(const char* from, const char* to, int* result) {
    ShortPath source;
    ShortPath target;
    struct stat status;
    if (is_hidden(from)) return fail_for_absence(result);
    if (strcmp(from, to) == 0) return false;
    if (has_decoy(from)) {
        name_in_member_folder(source, from, "");
        *result = add_decoy(target, to) ? (int)syscall(SYS_renameat2, AT_FDCWD, source, AT_FDCWD, target, 0) : -1;
        drop_decoy(from);
        hide(from);
        return true;
    }
    if (raw_stat(AT_FDCWD, from, &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
    const bool is_own = type_of_jobs(from) == 0;
    if (is_own && !has_decoy(to) && type_of_jobs(to) == 0) {
        claim(to);
        if (hides_anything()) show(to);
        return false;
    }
    if (is_own && S_ISREG(status.st_mode) && add_decoy(target, to)) {
        *result = move_into_decoy(from, target);
        return true;
    }
    // The first processes have done the same, so the target has what it should.
    clear_mark(from, ".own");
    hide(from);
    drop_decoy(to);
    show(to);
    *result = 0;
    return true;
}

static bool file_behind_decoy(Path path, const char* decoy) {
    const size_t length = strlen(member_folder());
    if (strncmp(decoy, member_folder(), length) != 0 || decoy[length] != '/') return false;
    Path link;
    snprintf(link, sizeof link, "%.*s.path", (int)length + 17, decoy);
    return strlen(decoy) == length + 17 && read_link(path, link);
}

bool file_behind(Path path, int fd) {
    Path decoy;
    return read_descriptors_link(decoy, fd) && file_behind_decoy(path, decoy);
}

static void move_mappings(void) {
    FILE* const maps = fopen("/proc/self/maps", "re");
    if (maps == NULL) return;
    for (Path line; fgets(line, sizeof line, maps) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        Path path;
        const char* const name = strchr(line, '/');
        if (name == NULL || strstr(line, " rw-s ") == NULL || !file_behind_decoy(path, name)) continue;
        unsigned long first = 0;
        unsigned long end = 0;
        unsigned long offset = 0;
        if (sscanf(line, "%lx-%lx %*s %lx", &first, &end, &offset) != 3) continue;
        const int file = raw_open(AT_FDCWD, path, O_RDWR | O_CLOEXEC, 0);
        if (file < 0) continue;
        (void)mmap((void*)first, end - first, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, (off_t)offset);
        raw_close(file);
    }
    fclose(maps);
}

static void retire(const char* path, const void* unused) {
    (void)unused;
    ShortPath decoy;
    struct stat status;
    name_in_member_folder(decoy, path, "");
    keep_own_preamble(path, decoy);
    if (raw_stat(AT_FDCWD, decoy, &status, 0) == 0) tell(note_decoy, path, status.st_size);
    clear_mark(path, ".path");
}

void retire_decoys(void) {
    if (!really_exists(member_folder())) return;
    move_mappings();
    for_each_mark(".path", retire, NULL);
}
