/* What the binding of another language needs beside <ductile/ductile.h> and <ductile/containers.h>. */
#ifndef DUCTILE_BINDINGS_H
#define DUCTILE_BINDINGS_H

#include <ductile/common.h>
#include <mpi.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */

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

/* For a runtime that buffers by itself, as Python does. No hook may wait for a thread that waits for input. */
typedef struct {                           /* NOLINT(modernize-use-using): this is C */
    void (*flush)(void* context);          /* writes out all output; called at snapshots, handovers and errors */
    size_t (*unread_input)(void* context); /* the bytes that were read from descriptor 0, but not by the program */
    void (*forget_input)(void* context);   /* discards those, and any end of file: descriptor 0 has been replaced */
    void* context;
} ductile_stream_hooks;
/* NULL removes them, which the runtime must do before it shuts down. */
DUCTILE_API int ductile_set_stream_hooks(const ductile_stream_hooks* hooks);

/* For a runtime that cannot tell how the process is ending; it calls this as it shuts down. If the exit status is 0,
   ductile_finalize is called, without hooks. Otherwise the launcher ends the job, where finalising would wait for the
   other ranks for ever. */
DUCTILE_API int ductile_finalize_at_exit(void);
/* After that, for a library whose end is collective too: `finalize` is called first, and also only for status 0. */
DUCTILE_API int ductile_finalize_library_at_exit(int (*finalize)(void));

/* Inside the hook of ductile_on_save. Fails that save, with `cause` as the text that the user sees. */
DUCTILE_API int ductile_fail_save(const char* cause);

/* Local. An exception takes this rank out of the exchange with `job`. Unless ductile_uncouple follows, the next
   ductile_should_resize, ductile_sync or ductile_couple ends the job with that cause. */
DUCTILE_API int ductile_abandon_exchange(const char* job);

/* The standard ABI has no MPI_Fint; its Fortran handles are those of MPI_Comm_toint. */
#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
typedef int ductile_fortran_handle;
#else
typedef MPI_Fint ductile_fortran_handle;
#endif

/* The calls without "_f", giving Fortran handles, whose type is the same in every MPI. */
DUCTILE_API int ductile_group_comm_f(const char* group, ductile_fortran_handle* comm);
DUCTILE_API int ductile_group_intercomm_f(const char* other, ductile_fortran_handle* comm);
DUCTILE_API int ductile_newcomers_intercomm_f(ductile_fortran_handle* comm);
DUCTILE_API int ductile_couple_f(const char* job, ductile_fortran_handle* comm);
DUCTILE_API int ductile_couple_within_f(const char* job, double timeout_s, ductile_fortran_handle* comm);
DUCTILE_API int ductile_couple_any_f(char* job, double timeout_s, ductile_fortran_handle* comm);

#ifdef __cplusplus
}
#endif

#endif
