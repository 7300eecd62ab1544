// gfortran's I/O statements. Each gets a block of parameters that begins with its flags and its unit.

#include <stdio.h>
#include <stdlib.h>

#include "files/descriptors.h"
#include "files/member.h"

struct Statement {
    int32_t flags;
    int32_t unit;
};

/// What OPEN gets, as gfortran 8 and later pass it. Only what `flags` names is looked at.
struct OpenStatement {
    struct Statement head;
    const char* source_file;
    int32_t source_line;
    size_t iomsg_length;
    char* iomsg;
    int32_t* iostat;
    void* record_length_file_status_and_access[7];
    const char* form;
    size_t form_length;
    void* others[48];
};

enum {
    has_iostat = 1 << 5,
    open_has_form = 1 << 11,
    write_is_internal = 1 << 14,
    write_is_formatted = 1 << 7 | 1 << 12 | 1 << 15,  ///< By a list, a format or a namelist.
};

enum Function { do_open, do_read, do_write, do_rewind, do_fnum, do_fseek, function_count };

struct Runtime {
    void* functions[function_count];
};

static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_opening;

bool is_opening_unit(void) { return is_opening; }

static bool look_up_runtime(struct Runtime* runtime, void* scope) {
    static const char* const names[] = {"_gfortran_st_open",   "_gfortran_st_read", "_gfortran_st_write",
                                        "_gfortran_st_rewind", "_gfortran_fnum_i4", "_gfortran_fseek_sub"};
    if (dlsym(scope, names[do_write]) == NULL) return false;
    for (int i = 0; i < function_count; ++i) runtime->functions[i] = dlsym(scope, names[i]);
    return true;
}

static bool look_up_through(struct Runtime* runtime, const char* library) {
    void* const object = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (object == NULL) return false;
    const bool is_found = look_up_runtime(runtime, object);
    dlclose(object);
    return is_found;
}

static struct Runtime runtime_for(const void* caller) {
    static struct Runtime global;
    static _Atomic(bool) has_global;
    if (has_global) return global;
    struct Runtime runtime;
    Dl_info place;
    if (look_up_runtime(&runtime, RTLD_NEXT)) {
        global = runtime;
        has_global = true;
        return runtime;
    }
    // Python loads a runtime for one module alone, where only the caller's own dependencies lead to it.
    if (dladdr(caller, &place) != 0 && look_up_through(&runtime, place.dli_fname)) return runtime;
    if (look_up_through(&runtime, "libgfortran.so.5")) return runtime;
    (void)fputs("ductile: cannot find the Fortran runtime of an I/O statement\n", stderr);
    abort();
}

static int descriptor_of(const struct Runtime* runtime, int32_t unit) {
    return (__extension__(int32_t(*)(int32_t*)) runtime->functions[do_fnum])(&unit);
}

/// A WRITE would open fort.N itself, and leave no chance to move to its end.
static void open_for(const struct Runtime* runtime, const struct Statement* write) {
    int32_t status = 0;
    const char* const form = (write->flags & write_is_formatted) != 0 ? "formatted" : "unformatted";
    struct OpenStatement statement = {.head = {has_iostat | open_has_form, write->unit},
                                      .iostat = &status,
                                      .form = form,
                                      .form_length = strlen(form)};
    is_opening = true;
    (__extension__(void (*)(struct OpenStatement*)) runtime->functions[do_open])(&statement);
    is_opening = false;
}

static void prepare(const struct Runtime* runtime, enum Function function, const struct Statement* statement) {
    int32_t unit = statement->unit;
    // Units of strings are -1 and -2, and NEWUNIT begins at -10.
    const bool is_external = unit >= 0 || unit <= -10;
    if (!is_external || !is_watching()) return;
    const bool may_open = function == do_write && unit > 0 && unit != 6 && (statement->flags & write_is_internal) == 0;
    if (may_open && runtime->functions[do_open] != NULL && descriptor_of(runtime, unit) < 0)
        open_for(runtime, statement);
    if (!has_units()) return;
    const int fd = descriptor_of(runtime, unit);
    if (function == do_read) note_unit_read(fd);
    if (function == do_rewind) note_unit_rewind(fd);
    int64_t position = function == do_write ? note_unit_write(fd, unit) : -1;
    if (position < 0) return;
    int32_t whence = SEEK_SET;
    (__extension__(void (*)(int32_t*, int64_t*, int32_t*, int32_t*)) runtime->functions[do_fseek])(&unit, &position,
                                                                                                   &whence, NULL);
}

static void run(enum Function function, struct Statement* statement, const void* caller) {
    const struct Runtime runtime = runtime_for(caller);
    // A runtime that was linked statically may lack these, and its files are then like any others.
    const bool can_seek = runtime.functions[do_fnum] != NULL && runtime.functions[do_fseek] != NULL;
    if (can_seek && function != do_open) prepare(&runtime, function, statement);
    is_opening = can_seek && function == do_open;
    (__extension__(void (*)(struct Statement*)) runtime.functions[function])(statement);
    is_opening = false;
}

// NOLINTBEGIN(readability-identifier-naming)
EXPORTED void _gfortran_st_open(struct Statement* statement) { run(do_open, statement, __builtin_return_address(0)); }
EXPORTED void _gfortran_st_read(struct Statement* statement) { run(do_read, statement, __builtin_return_address(0)); }
EXPORTED void _gfortran_st_write(struct Statement* statement) { run(do_write, statement, __builtin_return_address(0)); }
EXPORTED void _gfortran_st_rewind(struct Statement* statement) {
    run(do_rewind, statement, __builtin_return_address(0));
}
// NOLINTEND(readability-identifier-naming)
