/* Ductile: MPI jobs that grow and shrink while they run.

   A job is a sequence of epochs. Each is an ordinary MPI world, and MPI handles end with it.

       ductile_init(MPI_THREAD_SINGLE);
       while (ductile_next_epoch()) {
           for (; step < steps && !ductile_should_resize(); ++step) advance();
       }
       ductile_finalize();

   A negative result is an error; by default it prints its cause and ends the job. Calls are made by the thread that
   called ductile_init, except where they say otherwise. */
#ifndef DUCTILE_DUCTILE_H
#define DUCTILE_DUCTILE_H

#include <ductile/common.h>
#include <ductile/coupling.h>
#include <ductile/data.h>
#include <ductile/groups.h>
#include <ductile/points.h>
#include <ductile/resources.h>
#include <ductile/saving.h>
#include <mpi.h>
#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

/* In place of MPI_Init; `thread_level` is MPI_THREAD_SINGLE or the like. MPI is up from the first epoch on. */
DUCTILE_API int ductile_init(int thread_level);
/* In place of MPI_Finalize. Collective among the ranks that have not left. */
DUCTILE_API int ductile_finalize(void);
/* Ends the whole job with `cause` as its message, whether or not MPI is up. Any thread. */
DUCTILE_API __attribute__((noreturn)) void ductile_abort(const char* cause);

/* Collective. 1: an epoch begins. 0: the work ended without a resize (MPI is still up), or this rank has left. */
DUCTILE_API int ductile_next_epoch(void);
/* For programs in lock step. All ranks of the job, in every group, call it equally often and get the same answer at
   their k-th call. 1: leave the loop and call ductile_next_epoch. Tracked data must be consistent at every call. */
DUCTILE_API int ductile_should_resize(void);
/* For the others, such as a master with workers. The hint is local, may be read by any thread, and turns true when a
   resize is prepared or a snapshot or suspend is due. The program then brings all its ranks to ductile_sync, which is
   collective and blocking, is not counted, and answers as ductile_should_resize does. */
DUCTILE_API int ductile_resize_pending(void);
DUCTILE_API int ductile_sync(void);

/* 1 in an epoch that starts without data: the first, or one after a recovery that had no snapshot. */
DUCTILE_API int ductile_is_fresh(void);
/* 1 once a resize without this rank is agreed, while MPI is still up: hand in results now. At a suspend it
   is 1 on all ranks, and the data has been saved already. */
DUCTILE_API int ductile_is_leaving(void);
/* 1 when this process's work goes on elsewhere or later: it left, was replaced, or the job was suspended. MPI is then
   down, and its blocks are NULL with count 0. */
DUCTILE_API int ductile_has_left(void);
/* Seconds on a job-wide clock; MPI_Wtime may restart with each epoch. Any thread. */
DUCTILE_API double ductile_time(void);
/* 0, 1, ... The count goes on after a recovery or a resume. */
DUCTILE_API int ductile_epoch(void);
/* Stays with a member while ranks are renumbered; never reused. */
DUCTILE_API int ductile_member_id(void);
/* The rank in the previous epoch's MPI_COMM_WORLD. MPI_UNDEFINED, which is no error, for a newcomer, in epoch 0, and
   on all ranks after a recovery or a resume. */
DUCTILE_API int ductile_previous_rank(void);

/* Asks for other sizes without waiting: "8", "2..8", "+2", "ocean=6 air=2..4". `group` NULL means the caller's. */
DUCTILE_API int ductile_request_size(const char* group, const char* sizes);
/* Asks for other MPI settings without waiting, in the words of `ductile tune`: "transport=tcp eager_limit=64K", or
   "--auto". One rank calls it. They take effect with a new epoch. */
DUCTILE_API int ductile_tune(const char* settings);
/* Asks for a snapshot without waiting. It is taken at a later call of ductile_should_resize or ductile_sync, which
   then gives 0. Local; one rank is enough. Does nothing without `ductile run`. */
DUCTILE_API int ductile_request_snapshot(void);

/* Ductile owns the communicators that it returns; they end with the epoch. */
/* Local. The ranks of `group` (NULL: the caller's), or MPI_COMM_NULL outside that group. */
DUCTILE_API int ductile_group_comm(const char* group, MPI_Comm* comm);
/* Collective. Ranks that stayed on one side, newcomers on the other; MPI_COMM_NULL if either side is empty. */
DUCTILE_API int ductile_newcomers_intercomm(MPI_Comm* comm);

/* NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays): this is C */
/* Later versions may add kinds: ignore those that you do not know. */
typedef enum {
    DUCTILE_OFFER = 1,       /* `slots` are free for `seconds`: bid for them or decline */
    DUCTILE_OFFER_WITHDRAWN, /* offer `id` has expired or gone to another job */
    DUCTILE_GRANTED,         /* the bid for offer `id` won `slots`; a resize follows */
    DUCTILE_REFUSED,         /* a bid or a request for sizes failed; `text` says why */
    DUCTILE_RECLAIM,         /* the job must give up `slots`, by reaching a resize within `seconds` */
    DUCTILE_NODE_ADDED,      /* `text` is the node's name */
    DUCTILE_NODE_REMOVED,
    DUCTILE_RESERVED,          /* reservation `id` holds its `slots` */
    DUCTILE_RESERVATION_FAILED /* reservation `id` did not get its slots, or has lost them; `text` says why */
} ductile_event_kind;

typedef struct {
    ductile_event_kind kind;
    int slots;
    int64_t id;
    double seconds;      /* the time left; 0 when it is up, or where there is no deadline */
    char text[512];      /* always terminated; a longer one ends in "..." */
    int64_t reserved[8]; /* zero; room for later fields */
} ductile_event;
/* NOLINTEND(modernize-use-using, modernize-avoid-c-arrays) */

/* Offers. A group that does not listen bids for all that its sizes allow. A group's events go to its rank 0.
   Any thread may make these calls between ductile_init and ductile_finalize. */
DUCTILE_API int ductile_listen(void);
/* Readable while an event waits. It stays the same in all epochs; poll it, but do not read or close it. */
DUCTILE_API int ductile_event_fd(void);
/* 1: an event; 0: none came within `timeout_s`, which may be 0 or INFINITY. */
DUCTILE_API int ductile_next_event(ductile_event* event, double timeout_s);
/* `gain` is the expected speed-up, 1.0 for none. DUCTILE_GRANTED or DUCTILE_REFUSED follows. */
DUCTILE_API int ductile_bid(int64_t offer, int slots, double gain);
DUCTILE_API int ductile_decline(int64_t offer);

/* Asks, without waiting, that `slots` be held for this job's later calls of MPI_Comm_spawn, which use them up. Returns
   a number above 0. DUCTILE_RESERVED or DUCTILE_RESERVATION_FAILED follows, to this process, with that `id`.
   Local; any thread may call it, and need not have called ductile_listen. */
DUCTILE_API int ductile_reserve(int slots);
/* Gives up what is left of one of this process's reservations, granted or not. They also end with the process. */
DUCTILE_API int ductile_unreserve(int reservation);

#ifdef __cplusplus
}
#endif

#endif
