/* A job's groups and members. Programs include <ductile/ductile.h>.

   Ranks are those of MPI_COMM_WORLD, in which each group's are consecutive. A `group` of NULL means the caller's. The
   calls are local and are made inside an epoch, except where they say otherwise. */
#ifndef DUCTILE_GROUPS_H
#define DUCTILE_GROUPS_H

#include <ductile/common.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name of the caller's group, from ductile_init on; "" without `ductile run`, and NULL for an error. */
DUCTILE_API const char* ductile_group_name(void);
DUCTILE_API int ductile_group_size(const char* group);
/* The rank of the group's own rank 0. */
DUCTILE_API int ductile_group_first_rank(const char* group);
/* Between the caller's group and `other`. The first call of an epoch is collective over these two groups, each naming
   the other. Ductile owns the communicator, and it ends with the epoch. */
DUCTILE_API int ductile_group_intercomm(const char* other, MPI_Comm* comm);

DUCTILE_API int ductile_member_of_rank(int rank);
/* MPI_UNDEFINED, which is no error, for a member that is not in this epoch. */
DUCTILE_API int ductile_rank_of_member(int member);
/* The members, of all groups, that this epoch has and the previous one had not, and the other way round; in epoch 0
   all have joined. These give the count, and store up to `capacity` ids in rank order. */
DUCTILE_API int ductile_members_joined(int* members, int capacity);
DUCTILE_API int ductile_members_left(int* members, int capacity);

/* Asks, without waiting, that these members leave and their groups shrink by as many. Asking twice does no harm. */
DUCTILE_API int ductile_request_removal(const int* members, int count);

#ifdef __cplusplus
}
#endif

#endif
