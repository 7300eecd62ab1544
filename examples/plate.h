// The solver of plate.hpp for C programs, with the problem read from a file. Nothing here knows of Ductile.
#pragma once

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    long size, steps;
} Problem;

typedef struct {
    void* data;
    long count;
} Rows;

typedef struct {
    long size, steps, rows, first;
    double* padded;  // A copy of this rank's rows, between one row of each neighbour.
    MPI_Comm owners;
    int up, down;
} Plate;

static inline int world_rank(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

// Rank 0 reads "SIZE STEPS" from the file and tells the others.
static inline Problem read_problem(const char* path) {
    long values[2] = {0, 0};
    if (world_rank() == 0) {
        FILE* file = path ? fopen(path, "r") : NULL;
        const int is_read = file && fscanf(file, "%ld %ld", &values[0], &values[1]) == 2;
        if (file) fclose(file);
        if (!is_read || values[0] < 3 || values[0] > 100000 || values[1] < 0) {
            fprintf(stderr, "the argument must name a file that holds SIZE (3 to 100000) and STEPS\n");
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
    }
    MPI_Bcast(values, 2, MPI_LONG, 0, MPI_COMM_WORLD);
    return (Problem){values[0], values[1]};
}

static inline Rows allocate_even_share(long size) {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long count = (size + ranks - 1 - world_rank()) / ranks;
    return (Rows){calloc(count * size, sizeof(double)), count};
}

static inline long rows_before(long rows) {
    long before = 0;
    MPI_Exscan(&rows, &before, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return world_rank() == 0 ? 0 : before;
}

static inline Plate open_plate(Problem problem, long rows) {
    Plate plate = {.size = problem.size, .steps = problem.steps, .rows = rows, .first = rows_before(rows)};
    plate.padded = calloc((rows + 2) * plate.size, sizeof(double));
    // With more ranks than rows, some have none and are nobody's neighbour.
    MPI_Comm_split(MPI_COMM_WORLD, rows > 0, 0, &plate.owners);
    int rank = 0;
    MPI_Comm_rank(plate.owners, &rank);
    plate.up = plate.first > 0 ? rank - 1 : MPI_PROC_NULL;
    plate.down = plate.first + rows < plate.size ? rank + 1 : MPI_PROC_NULL;
    return plate;
}

static inline void close_plate(Plate* plate) {
    MPI_Comm_free(&plate->owners);
    free(plate->padded);
}

static inline void initialise(const Plate* plate, double* u) {
    for (long row = plate->first; row < plate->first + plate->rows; ++row) {
        for (long i = 0; i < plate->size; ++i) *u++ = row == 0 ? 100.0 : (double)(20 + (row * 7 + i * 3) % 11);
    }
}

// A file called STOP ends the run early.
static inline int is_done(const Plate* plate, long step) {
    int done = step >= plate->steps;
    if (!done && step % 50 == 0) {
        done = world_rank() == 0 && access("STOP", F_OK) == 0;
        MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return done;
}

static inline void advance(const Plate* plate, double* u) {
    if (plate->rows == 0) return;
    const int n = (int)plate->size;
    const long cells = plate->rows * n;
    double* old = memcpy(plate->padded + n, u, cells * sizeof(double));
    MPI_Sendrecv(old, n, MPI_DOUBLE, plate->up, 0, old + cells, n, MPI_DOUBLE, plate->down, 0, plate->owners,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(old + cells - n, n, MPI_DOUBLE, plate->down, 0, old - n, n, MPI_DOUBLE, plate->up, 0, plate->owners,
                 MPI_STATUS_IGNORE);
    for (long row = 0; row < plate->rows; ++row) {
        if (plate->first + row == 0 || plate->first + row == n - 1) continue;
        for (long i = row * n + 1; i < (row + 1) * n - 1; ++i) {
            u[i] = 0.25 * (old[i - n] + old[i + n] + old[i - 1] + old[i + 1]);
        }
    }
}

static inline void report(Problem problem, const double* u, long rows, long step) {
    const uint64_t first = rows_before(rows) * problem.size;
    uint64_t mine = 0, checksum = 0, bits = 0;
    for (long i = 0; i < rows * problem.size; ++i) {
        memcpy(&bits, &u[i], sizeof bits);
        mine += bits * (2 * (first + i) + 1);
    }
    MPI_Reduce(&mine, &checksum, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
    if (world_rank() == 0) printf("steps %ld checksum %016" PRIx64 "\n", step, checksum);
}
