// A profiling tool, for LD_PRELOAD, that wraps only MPI_Recv and looks up the real one by itself.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

static int (*receive)(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status*);

__attribute__((constructor)) static void look_up(void) { *(void**)&receive = dlsym(RTLD_NEXT, "MPI_Recv"); }

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status* status) {
    return receive(buffer, count, type, source, tag, comm, status);
}
