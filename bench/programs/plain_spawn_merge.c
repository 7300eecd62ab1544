// Grows from one rank to two with MPI_Comm_spawn and MPI_Intercomm_merge, until the merged world has passed a barrier.

#include <mpi.h>
#include <stdio.h>

#include "clock.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm other, merged;
    MPI_Comm_get_parent(&other);
    const int is_child = other != MPI_COMM_NULL;

    const double stopped = now_ms();
    if (!is_child) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(other, is_child, &merged);
    MPI_Barrier(merged);
    if (!is_child) printf("pause_ms=%f\n", now_ms() - stopped);

    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
