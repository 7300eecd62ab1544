#include "files/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "files/decoys.h"

static char** arguments;
/// 0 in a process that an epoch has started: it is the job's work, and no part of the job's start.
static pid_t starting_process;

/// As in `input`, `--input=input` and `-iinput`.
static bool is_argument(const char* path) {
    for (char** word = arguments; word != NULL && *word != NULL; ++word) {
        const char* value = strchr(*word, '=');
        if (strcmp(*word, path) == 0 || (value != NULL && strcmp(value + 1, path) == 0)) return true;
        if ((*word)[0] == '-' && (*word)[1] != '\0' && strcmp(*word + 2, path) == 0) return true;
    }
    return false;
}

/// As `../case` leads to `../case/input` and `../case.inp`.
static bool begins_with_argument(const char* path) {
    for (char** word = arguments; word != NULL && *word != NULL; ++word) {
        const char* value = strchr(*word, '=');
        value = value != NULL ? value + 1 : (*word)[0] == '-' && (*word)[1] != '\0' ? *word + 2 : *word;
        if (word != arguments && strlen(value) > 1 && strncmp(path, value, strlen(value)) == 0) return true;
    }
    return false;
}

/// Python reads a/__pycache__/b.cpython-311.pyc for as long as a/b.py has not changed.
static void turn_into_source(Path path) {
    static const char cache[] = "/__pycache__/";
    char* const place = strstr(path, cache);
    if (place == NULL || !ends_with(path, ".pyc")) return;
    const char* const name = place + strlen(cache);
    const size_t length = strcspn(name, ".");
    memmove(place + 1, name, length);
    memcpy(place + 1 + length, ".py", sizeof ".py");
}

void note_program(const char* path) {
    Path full;
    struct stat status;
    if (!make_absolute(full, AT_FDCWD, path) || is_systems_file(full)) return;
    turn_into_source(full);
    if (raw_stat(AT_FDCWD, full, &status, 0) == 0 && S_ISREG(status.st_mode)) note(note_code, full, &status);
}

void note_reading(int folder, const char* path, int fd) {
    const bool is_script = ends_with(path, ".py") || ends_with(path, ".pyc") || ends_with(path, ".sh");
    // A module that is first imported in an epoch is part of the program all the same.
    if (has_begun() && !(is_script && starting_process != 0)) return;
    Path full;
    struct stat status;
    if (!make_absolute(full, folder, path)) return;
    if (is_systems_file(full) && (is_script || !is_argument(path))) return;
    if (fd < 0) {
        if (uses_decoys()) note(note_missing, full, NULL);
    } else if (is_script) {
        note_program(full);
    } else if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        note(is_argument(path) || begins_with_argument(path) ? note_argument : note_read, full, &status);
    }
}

static int note_library(struct dl_phdr_info* object, size_t size, void* loads) {
    static _Atomic(unsigned long long) loads_seen;
    (void)size;
    if (*(unsigned long long*)loads == 0) {
        if (loads_seen == object->dlpi_adds) return 1;
        loads_seen = *(unsigned long long*)loads = object->dlpi_adds;
    }
    if (strchr(object->dlpi_name, '/') != NULL && !ends_with(object->dlpi_name, "/" FILES_LIBRARY) &&
        !was_noted(note_code, object->dlpi_name)) {
        note_program(object->dlpi_name);
    }
    return 0;
}

void note_libraries(void) {
    unsigned long long loads = 0;
    // In the child of a fork, a thread that no longer exists may hold the loader's lock.
    if (getpid() == starting_process) dl_iterate_phdr(note_library, &loads);
}

__attribute__((constructor)) static void note_own_code(int count, char** words) {
    (void)count;
    const int error = errno;
    if (is_watching() && !has_begun()) {
        arguments = words;
        starting_process = getpid();
        // The first is the script, if this is its interpreter.
        if (getauxval(AT_EXECFN) != 0) note_program((const char*)getauxval(AT_EXECFN));
        Path program;
        if (read_link(program, "/proc/self/exe")) note_program(program);
        note_libraries();
    }
    errno = error;
}
