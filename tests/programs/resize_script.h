/* For programs that resize themselves. Each word of a script ends one epoch: with a request for those sizes, or for
   "wait" with a resize that comes from outside. */
#ifndef RESIZE_SCRIPT_H
#define RESIZE_SCRIPT_H

#include <ductile/ductile.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check_that(condition, #condition, __LINE__)

static inline void check_that(int holds, const char* text, int line) {
    char cause[400];
    if (holds) return;
    snprintf(cause, sizeof cause, "line %d fails in epoch %d: %s", line, ductile_epoch(), text);
    ductile_abort(cause);
}

/* Says that the epoch's checks have passed on all ranks, and goes on until the next resize, if there is one. */
static inline void end_epoch(int words, char** script) {
    int rank = 0;
    int size = 0;
    const int epoch = ductile_epoch();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) printf("checked epoch=%d size=%d\n", epoch, size);
    fflush(stdout);
    if (epoch >= words) return;
    if (rank == 0 && strcmp(script[epoch], "wait") != 0) ductile_request_size(NULL, script[epoch]);
    while (!ductile_should_resize()) usleep(2000);
}

#endif
