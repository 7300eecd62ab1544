// The ways to start a program. A wrapper that sets LD_PRELOAD for a tool of its own must not lose this library.

#include <stdio.h>
#include <unistd.h>

#include "files/member.h"
#include "files/reading.h"

typedef int (*Exec)(const char* program, char* const arguments[], char* const variables[]);

static const char* own_path;

__attribute__((constructor)) static void find_own_path(void) {
    Dl_info place;
    if (dladdr((void*)&own_path, &place) != 0) own_path = place.dli_fname;
}

static bool starts_with(const char* text, const char* start) { return strncmp(text, start, strlen(start)) == 0; }

static int start(Exec exec, const char* program, char* const arguments[], char* const variables[]) {
    if (!is_watching() || has_begun() || variables == NULL) return exec(program, arguments, variables);
    // It may be static, and then says nothing itself.
    if (strchr(program, '/') != NULL) note_program(program);

    size_t count = 0;
    const char* preload = NULL;
    for (; variables[count] != NULL; ++count) {
        if (starts_with(variables[count], "LD_PRELOAD=")) preload = variables[count];
    }
    // To unset the variable is how a wrapper opts out.
    if (preload == NULL || own_path == NULL || strstr(preload, FILES_LIBRARY) != NULL) {
        return exec(program, arguments, variables);
    }
    char both[strlen(preload) + strlen(own_path) + 2];
    snprintf(both, sizeof both, "%s:%s", preload, own_path);
    char* completed[count + 1];
    for (size_t i = 0; i <= count; ++i) completed[i] = variables[i] == preload ? both : variables[i];
    return exec(program, arguments, completed);
}

EXPORTED int execve(const char* program, char* const arguments[], char* const variables[]) {
    return start(NEXT(execve), program, arguments, variables);
}

EXPORTED int execv(const char* program, char* const arguments[]) {
    return start(NEXT(execve), program, arguments, environ);
}

EXPORTED int execvp(const char* program, char* const arguments[]) {
    return start(NEXT(execvpe), program, arguments, environ);
}

// AddressSanitizer would end a program for having this library loaded before its own.
// NOLINTNEXTLINE(readability-identifier-naming)
EXPORTED const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
