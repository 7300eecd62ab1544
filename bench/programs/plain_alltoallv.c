// plain_alltoallv BYTES FROM TO: moves blocks of doubles from the first FROM ranks to the first TO, as a program would
// by hand: into a new buffer, and then freeing the old one.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

enum { max_ranks = 64 };

static long first_of(long total, int rank, int size) { return rank >= size ? total : total * rank / size; }

// What the ranks of a split into `size` have in common with the items [first, end).
static void overlaps(long total, int size, long first, long end, int* counts, int* offsets) {
    for (int peer = 0; peer < size; ++peer) {
        const long theirs = first_of(total, peer, size), their_end = first_of(total, peer + 1, size);
        const long low = theirs > first ? theirs : first, high = their_end < end ? their_end : end;
        counts[peer] = high > low ? (int)(high - low) : 0;
        offsets[peer] = high > low ? (int)(low - first) : 0;
    }
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const long total = atol(argv[1]) / (long)sizeof(double);
    const int from = atoi(argv[2]), to = atoi(argv[3]);
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const long old_first = first_of(total, rank, from), old_end = first_of(total, rank + 1, from);
    const long new_first = first_of(total, rank, to), new_end = first_of(total, rank + 1, to);
    double* old_share = malloc((size_t)(old_end - old_first) * sizeof(double));
    for (long i = old_first; i < old_end; ++i) old_share[i - old_first] = (double)i;

    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now_ms();
    int sent[max_ranks] = {0}, sent_at[max_ranks] = {0}, received[max_ranks] = {0}, received_at[max_ranks] = {0};
    overlaps(total, to, old_first, old_end, sent, sent_at);
    overlaps(total, from, new_first, new_end, received, received_at);
    double* new_share = malloc((size_t)(new_end - new_first) * sizeof(double));
    MPI_Alltoallv(old_share, sent, sent_at, MPI_DOUBLE, new_share, received, received_at, MPI_DOUBLE, MPI_COMM_WORLD);
    free(old_share);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("move_ms=%f\n", now_ms() - start);

    if (new_end > new_first && new_share[new_end - new_first - 1] != (double)(new_end - 1))
        MPI_Abort(MPI_COMM_WORLD, 1);
    free(new_share);
    return MPI_Finalize();
}
