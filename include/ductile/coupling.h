/* Exchanges between jobs of one pool, each of which resizes and recovers by itself. Programs include
   <ductile/ductile.h>.

       ductile_couple("analysis", &intercomm);
       MPI_Send(frame, count, MPI_DOUBLE, 0, 0, intercomm);
       ductile_uncouple("analysis");

   The calls are collective over all ranks of this job, and are made while MPI is up. A job may have exchanges with
   several others open at once. While it has any, ductile_should_resize and ductile_sync give 0. */
#ifndef DUCTILE_COUPLING_H
#define DUCTILE_COUPLING_H

#include <ductile/common.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Begins an exchange once the job of that name makes a matching call, and gives an intercommunicator to all its present
   ranks. Ductile owns that. A job that has ended is an error. */
DUCTILE_API int ductile_couple(const char* job, MPI_Comm* intercomm);
/* 1: the same. 0: it did not come within `timeout_s`, which may be 0 or INFINITY, and `intercomm` is MPI_COMM_NULL. */
DUCTILE_API int ductile_couple_within(const char* job, double timeout_s, MPI_Comm* intercomm);

enum { DUCTILE_MAX_JOB_NAME = 128 };
/* The same with whichever job names this one. `job` has room for DUCTILE_MAX_JOB_NAME characters, and gets its name. */
DUCTILE_API int ductile_couple_any(char* job, double timeout_s, MPI_Comm* intercomm);

/* Ends that exchange once the other job does so too. All its messages have been received by then, and what was made
   from the intercommunicator has been freed. The handle is not used again. */
DUCTILE_API int ductile_uncouple(const char* job);

enum {
    DUCTILE_PEER_NEW = 1,      /* there has been none with it, but perhaps with an earlier job of its name */
    DUCTILE_PEER_RESIZED = 2,  /* it has another size, or has begun an epoch by a resize, a move or a tuning */
    DUCTILE_PEER_RECOVERED = 4 /* it has gone back to a snapshot or to its start, or was resumed */
};
/* Local, during an exchange. What has become of the job since the previous exchange with it: a sum of these, or 0. */
DUCTILE_API int ductile_peer_changes(const char* job);

#ifdef __cplusplus
}
#endif

#endif
