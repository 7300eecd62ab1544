// plain_restart save|load FILE BYTES: the two halves of a resize by stop and restart. Each rank writes or reads its
// share of the file. Nothing is synced to disk, which is the best case for this method.

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    MPI_Init(&argc, &argv);
    int rank = 0, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long share = strtol(argv[3], NULL, 10) / size;
    char* data = malloc((size_t)share);
    const int file = open(argv[2], O_RDWR | O_CREAT, 0600);

    if (strcmp(argv[1], "save") == 0) {
        memset(data, 1, (size_t)share);
        if (rank == 0) printf("stopped_ms=%f\n", now_ms());
        if (pwrite(file, data, (size_t)share, rank * share) != share) MPI_Abort(MPI_COMM_WORLD, 1);
    } else {
        if (pread(file, data, (size_t)share, rank * share) != share) MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) printf("running_ms=%f\n", now_ms());
    }
    close(file);
    free(data);
    return MPI_Finalize();
}
