// Every process reads a factor from standard input before the loop, if it gets one. Then rank 0 reads a number at each
// step, through stdio, and the job adds up their products until the input ends.
// At step 100 it reads nothing until the file `go` exists.

#include <ductile/ductile.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long next_number(void) {
    char line[32];
    return fgets(line, sizeof line, stdin) != NULL ? strtol(line, NULL, 10) : -1;
}

int main(void) {
    enum { waiting = -2 };
    long step = 0, sum = 0, number = 0;
    int rank = 0;
    const long factor = next_number();
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_replicated("sum", &sum, sizeof sum);
    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        while (number != -1 && !ductile_should_resize()) {
            if (rank == 0) number = step == 100 && access("go", F_OK) != 0 ? waiting : next_number();
            MPI_Bcast(&number, 1, MPI_LONG, 0, MPI_COMM_WORLD);
            if (number == waiting && rank == 0) {
                printf("waiting epoch=%d pid=%d\n", ductile_epoch(), getpid());
                fflush(stdout);
            }
            if (number == waiting) usleep(20000);
            if (number >= 0) sum += factor * number, ++step;
        }
    }
    if (!ductile_has_left() && rank == 0) printf("sum %ld\n", sum);
    return ductile_finalize();
}
