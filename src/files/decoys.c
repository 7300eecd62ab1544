#include "files/decoys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic(bool) has_none_left;

bool uses_decoys(void) { return start_kind() == start_joining && !has_begun(); }

bool may_have_decoys(void) { return start_kind() == start_joining && !has_none_left; }

static bool look_up(const char* path, const char* suffix, struct stat* status) {
    ShortPath name;
    name_in_member_folder(name, path, suffix);
    return lstat(name, status) == 0;
}

static bool has_decoy(const char* path) {
    struct stat status;
    return look_up(path, ".path", &status);
}

bool is_claimed(const char* path) {
    struct stat status;
    return look_up(path, ".own", &status);
}

static bool is_jobs_file(const char* path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !is_claimed(path);
}

static void make_member_folder(void) { syscall(SYS_mkdirat, AT_FDCWD, member_folder(), 0700); }

static void mark(const char* path, const char* suffix) {
    ShortPath name;
    make_member_folder();
    name_in_member_folder(name, path, suffix);
    make_empty_file(name);
}

void claim(const char* path) { mark(path, ".own"); }

void claim_new_file(int folder, const char* name) {
    const int error = errno;
    Path path;
    if (is_watching() && resolve(path, folder, name, false)) {
        note(note_written, path, NULL);
        if (uses_decoys()) claim(path);
    }
    errno = error;
}

void pretend_folder_is_gone(const char* path) { mark(path, ".gone"); }

bool pretend_folder_is_back(const char* path) {
    ShortPath name;
    name_in_member_folder(name, path, ".gone");
    return raw_unlink(name) == 0;
}

/// The decoy itself does not exist yet.
static bool add_decoy(ShortPath decoy, const char* path) {
    make_member_folder();
    name_in_member_folder(decoy, path, ".path");
    const bool is_added = symlink(path, decoy) == 0 || errno == EEXIST;
    name_in_member_folder(decoy, path, "");
    return is_added;
}

/// A decoy that has outlived the first epoch serves for reading, until the real file is written.
static bool is_still_valid(const char* path, int flags) {
    struct stat link;
    struct stat file;
    if (!look_up(path, ".path", &link) || (flags & (O_TRUNC | O_APPEND | O_WRONLY)) != 0) return false;
    return stat(path, &file) == 0 && memcmp(&link.st_mtim, &file.st_mtim, sizeof file.st_mtim) == 0;
}

bool choose_decoy(ShortPath decoy, const char* path, int flags) {
    name_in_member_folder(decoy, path, "");
    if (has_begun()) return is_still_valid(path, flags);
    if (has_decoy(path)) return true;
    if ((flags & O_CREAT) != 0 && access(path, F_OK) != 0) claim(path);
    if ((flags & O_TRUNC) == 0 || !is_jobs_file(path) || access(path, W_OK) != 0) return false;
    if (!add_decoy(decoy, path)) return false;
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

bool remove_decoy(const char* path, int* result) {
    ShortPath decoy;
    const bool had_decoy = has_decoy(path);
    if (!(had_decoy || is_jobs_file(path)) || !add_decoy(decoy, path)) return false;
    *result = had_decoy ? raw_unlink(decoy) : 0;
    return true;
}

static bool share_a_folder(const char* one, const char* other) {
    const size_t length = (size_t)(strrchr(one, '/') - one) + 1;
    return strncmp(one, other, length) == 0 && strchr(other + length, '/') == NULL;
}

static int move_into_decoy(const char* from, const char* decoy) {
    const int source = raw_open(AT_FDCWD, from, O_RDONLY | O_CLOEXEC, 0);
    const int target = raw_open(AT_FDCWD, decoy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool is_copied = copy_contents(source, target);
    close(source);
    close(target);
    return is_copied ? raw_unlink(from) : -1;
}

bool rename_decoy(const char* from, const char* to, int* result) {
    ShortPath source;
    ShortPath target;
    if (has_decoy(from)) {
        name_in_member_folder(source, from, "");
        const bool is_ready = access(source, F_OK) == 0 && add_decoy(target, to);
        *result = is_ready ? (int)syscall(SYS_renameat2, AT_FDCWD, source, AT_FDCWD, target, 0) : -1;
        return true;
    }
    if (is_claimed(from) && (has_decoy(to) || is_jobs_file(to)) && add_decoy(target, to)) {
        *result = move_into_decoy(from, target);
        return true;
    }
    // A log is set aside next to itself. A move to another folder is how workers take their tasks.
    if (is_jobs_file(from) && share_a_folder(from, to)) return remove_decoy(from, result);
    if (access(to, F_OK) != 0) claim(to);
    return false;
}

static bool file_behind_decoy(Path path, const char* decoy) {
    const size_t length = strlen(member_folder());
    if (strncmp(decoy, member_folder(), length) != 0 || decoy[length] != '/') return false;
    Path link;
    snprintf(link, sizeof link, "%.*s.path", (int)length + 17, decoy);
    return strlen(decoy) == length + 17 && read_link(path, link);
}

bool file_behind(Path path, int fd) {
    char link[32];
    Path decoy;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return read_link(decoy, link) && file_behind_decoy(path, decoy);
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
        close(file);
    }
    fclose(maps);
}

/// Whether the member has written other things than the job did, rather than the head of what the job went on with.
static bool is_variant(const char* decoy, const struct stat* own, const char* path, const struct stat* real) {
    if (real->st_size >= 2 * own->st_size) return false;
    const int files[] = {raw_open(AT_FDCWD, decoy, O_RDONLY | O_CLOEXEC, 0),
                         raw_open(AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0)};
    char bytes[2][4096];
    bool differs = false;
    for (ssize_t count = 0; !differs && (count = read(files[0], bytes[0], sizeof bytes[0])) > 0;) {
        differs = read(files[1], bytes[1], (size_t)count) != count || memcmp(bytes[0], bytes[1], (size_t)count) != 0;
    }
    close(files[0]);
    close(files[1]);
    return differs;
}

/// True if it stays, for the member to read what it has written.
static bool retire(const char* link) {
    Path path;
    Path decoy;
    struct stat own;
    struct stat real;
    if (!read_link(path, link)) return false;
    name_in_member_folder(decoy, path, "");
    if (stat(decoy, &own) == 0) {
        note(note_decoy, path, &own);
        if (stat(path, &real) == 0 && is_variant(decoy, &own, path, &real)) {
            return utimensat(AT_FDCWD, link, (struct timespec[]){real.st_mtim, real.st_mtim}, AT_SYMLINK_NOFOLLOW) == 0;
        }
    }
    raw_unlink(link);
    return false;
}

void retire_decoys(void) {
    bool is_any_left = false;
    DIR* const folder = opendir(member_folder());
    if (folder != NULL) {
        move_mappings();
        for (const struct dirent* entry = NULL; (entry = readdir(folder)) != NULL;) {
            Path link;
            snprintf(link, sizeof link, "%s/%s", member_folder(), entry->d_name);
            if (strstr(entry->d_name, ".path") != NULL && retire(link)) is_any_left = true;
        }
        closedir(folder);
    }
    has_none_left = !is_any_left;
}
