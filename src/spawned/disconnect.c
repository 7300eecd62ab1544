// Preloaded into the programs that the MPICH family spawns. Whether a child's crash must end its parent depends on
// whether they are still connected, and these MPIs do not tell their launcher of MPI_Comm_disconnect.
//
// It serves every MPI's binary interface, and so includes no mpi.h: a handle is some bytes, no more than a pointer's.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>

typedef int (*HandleCall)(void* handle);

// Python loads the MPI for one module alone, where only the caller's own dependencies lead to it.
static HandleCall find(const char* name, const char* profiling_name, const void* caller) {
    void* address = dlsym(RTLD_NEXT, name);
    Dl_info place;
    if (address == NULL && dladdr(caller, &place) != 0) {
        void* object = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (object != NULL) address = dlsym(object, profiling_name);
    }
    return __extension__(HandleCall) address;
}

static void tell_agent(void) {
    static const char line[] = "cmd=ductile_parent_left\n";
    const char* number = getenv("PMI_FD");
    if (number != NULL) send((int)strtol(number, NULL, 10), line, sizeof line - 1, MSG_NOSIGNAL);
}

// NOLINTNEXTLINE(readability-identifier-naming)
int MPI_Comm_disconnect(void* communicator) {
    const void* caller = __builtin_return_address(0);
    const HandleCall disconnect = find("MPI_Comm_disconnect", "PMPI_Comm_disconnect", caller);
    const HandleCall get_parent = find("PMPI_Comm_get_parent", "PMPI_Comm_get_parent", caller);
    if (disconnect == NULL || get_parent == NULL) abort();

    // Once the parents are disconnected, MPI_Comm_get_parent gives MPI_COMM_NULL.
    uintptr_t before = 0;
    uintptr_t after = 0;
    get_parent(&before);
    const int result = disconnect(communicator);
    get_parent(&after);
    if (before != after) tell_agent();
    return result;
}

// AddressSanitizer would end a child for having this library loaded before its own. A program's own function of this
// name comes first.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
