// plain_pdgemr2d ORDER BLOCK FROM TO: ScaLAPACK moves a square matrix from a row of FROM ranks to a row of TO.
// The time includes allocating the new share and freeing the old one, but not setting up the process grids.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "../programs/clock.h"

// NOLINTBEGIN(readability-identifier-naming): ScaLAPACK installs no header
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
int numroc_(const int* count, const int* block, const int* rank, const int* first_rank, const int* ranks);
void Cpdgemr2d(int rows, int columns, double* a, int a_row, int a_column, int* a_descriptor, double* b, int b_row,
               int b_column, int* b_descriptor, int context);
// NOLINTEND(readability-identifier-naming)

static int row_of(int ranks) {
    int context = 0;
    Cblacs_get(0, 0, &context);
    Cblacs_gridinit(&context, "Row", 1, ranks);
    return context;
}

static size_t share_of(int order, int block, int rank, int ranks) {
    return rank < ranks ? (size_t)order * (size_t)numroc_(&order, &block, &rank, &(int){0}, &ranks) : 0;
}

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    const int order = atoi(argv[1]), block = atoi(argv[2]), from = atoi(argv[3]), to = atoi(argv[4]);
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int everybody = row_of(from > to ? from : to);
    int old_descriptor[] = {1, row_of(from), order, order, block, block, 0, 0, order};
    int new_descriptor[] = {1, row_of(to), order, order, block, block, 0, 0, order};
    const size_t old_count = share_of(order, block, rank, from), new_count = share_of(order, block, rank, to);
    double* old_share = malloc((old_count + 1) * sizeof(double));
    for (size_t i = 0; i < old_count; ++i) old_share[i] = 1;

    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now_ms();
    double* new_share = malloc((new_count + 1) * sizeof(double));
    Cpdgemr2d(order, order, old_share, 1, 1, old_descriptor, new_share, 1, 1, new_descriptor, everybody);
    free(old_share);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("move_ms=%f\n", now_ms() - start);

    if (new_count > 0 && new_share[new_count - 1] != 1) MPI_Abort(MPI_COMM_WORLD, 1);
    free(new_share);
    return MPI_Finalize();
}
