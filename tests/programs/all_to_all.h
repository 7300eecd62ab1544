#pragma once

#include <mpi.h>

// Collective. Every rank swaps a message with every other, whatever algorithm MPI_Alltoall would choose.
static inline void greet_everybody(void) {
    int rank = 0, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int distance = 1; distance < size; ++distance) {
        const int to = (rank + distance) % size, from = (rank + size - distance) % size;
        int heard = -1;
        MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &heard, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (heard != from) MPI_Abort(MPI_COMM_WORLD, 3);
    }
}
