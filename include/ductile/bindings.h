/* What the binding of another language needs beside <ductile/ductile.h> and <ductile/containers.h>. */
#ifndef DUCTILE_BINDINGS_H
#define DUCTILE_BINDINGS_H

#include <ductile/common.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a layer over MPI that has state of its own for each world, as mpi4py has. Both return MPI's error code. */
typedef struct {                                  /* NOLINT(modernize-use-using): this is C */
    int (*init)(void* context, int thread_level); /* must call MPI_Init_thread */
    int (*finalize)(void* context);               /* must call MPI_Finalize */
    void* context;
} ductile_mpi_hooks;
/* Ductile starts and ends every world through these, also those that the program never sees. NULL removes them. */
DUCTILE_API int ductile_set_mpi_hooks(const ductile_mpi_hooks* hooks);

/* For a runtime that cannot tell how the process is ending; it calls this as it shuts down. If the exit status is 0,
   ductile_finalize is called, without hooks. Otherwise the launcher ends the job, where finalising would wait for the
   other ranks for ever. */
DUCTILE_API int ductile_finalize_at_exit(void);

/* The calls without "_f", giving Fortran handles, whose type is the same in every MPI. */
DUCTILE_API int ductile_group_comm_f(const char* group, MPI_Fint* comm);
DUCTILE_API int ductile_group_intercomm_f(const char* other, MPI_Fint* comm);
DUCTILE_API int ductile_newcomers_intercomm_f(MPI_Fint* comm);

#ifdef __cplusplus
}
#endif

#endif
