// Shallow water in a basin, stirred by a paddle. Nothing here knows of Ductile.
//
// The grid is staggered: the height h lives in the cells, and the velocities u and v on the faces between them. Each
// rank has a tile of cells with all their faces, so neighbours share a row of faces.
#pragma once

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int nx, ny;
    long steps;
} Input;

// An array of ni x nj values, in a frame of one ghost value.
typedef struct {
    double* values;
    int ni, nj;
} Field;

typedef struct {
    MPI_Comm comm;
    MPI_Datatype column;
    int rank, west, east, south, north;
    int nx, ny;  // The basin's cells.
    int i0, j0;  // This tile's first cell.
    Field h, u, v;
} Tile;

static inline double* at(Field field, int i, int j) { return &field.values[(size_t)(i + 1) * (field.nj + 2) + j + 1]; }

static inline void fail(const char* cause) {
    fprintf(stderr, "%s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 2);
}

// Rank 0 reads "NX NY STEPS" from the file and tells the others.
static inline Input read_input(const char* path) {
    Input input = {0};
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        FILE* file = path ? fopen(path, "r") : NULL;
        const int is_read = file && fscanf(file, "%5d %5d %18ld", &input.nx, &input.ny, &input.steps) == 3;
        if (file) fclose(file);
        if (!is_read || input.nx < 1 || input.ny < 1 || input.steps < 0) {
            fail("the argument must name a file that holds NX, NY and STEPS");
        }
    }
    MPI_Bcast(&input, sizeof input, MPI_BYTE, 0, MPI_COMM_WORLD);
    return input;
}

static inline Field make_field(int ni, int nj) {
    const Field field = {calloc((size_t)(ni + 2) * (nj + 2), sizeof(double)), ni, nj};
    if (field.values == NULL) fail("the basin does not fit into memory");
    return field;
}

static inline Tile make_tile(Input input) {
    Tile tile = {.nx = input.nx, .ny = input.ny};
    int size = 0, tiles[2] = {0, 0}, periodic[2] = {0, 0}, place[2] = {0, 0};
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, tiles);
    if (tiles[0] > tile.nx || tiles[1] > tile.ny) fail("the basin is too small for so many ranks");
    MPI_Cart_create(MPI_COMM_WORLD, 2, tiles, periodic, 0, &tile.comm);
    MPI_Comm_rank(tile.comm, &tile.rank);
    MPI_Cart_coords(tile.comm, tile.rank, 2, place);
    MPI_Cart_shift(tile.comm, 0, 1, &tile.west, &tile.east);
    MPI_Cart_shift(tile.comm, 1, 1, &tile.south, &tile.north);

    tile.i0 = tile.nx * place[0] / tiles[0];
    tile.j0 = tile.ny * place[1] / tiles[1];
    const int ni = tile.nx * (place[0] + 1) / tiles[0] - tile.i0, nj = tile.ny * (place[1] + 1) / tiles[1] - tile.j0;
    tile.h = make_field(ni, nj);
    tile.u = make_field(ni + 1, nj);
    tile.v = make_field(ni, nj + 1);
    MPI_Type_vector(ni, 1, nj + 2, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);
    return tile;
}

static inline void free_tile(Tile* tile) {
    MPI_Type_free(&tile->column);
    MPI_Comm_free(&tile->comm);
    free(tile->h.values);
    free(tile->u.values);
    free(tile->v.values);
}

static inline void raise_hump(const Tile* tile) {
    for (int i = 0; i < tile->h.ni; ++i) {
        for (int j = 0; j < tile->h.nj; ++j) {
            const double x = (double)(tile->i0 + i) / tile->nx - 0.3, y = (double)(tile->j0 + j) / tile->ny - 0.6;
            *at(tile->h, i, j) = 1 / (1 + 100 * (x * x + y * y));
        }
    }
}

static inline void shift(const Tile* tile, double* out, int to, double* in, int from, int count, MPI_Datatype type) {
    MPI_Sendrecv(out, count, type, to, 0, in, count, type, from, 0, tile->comm, MPI_STATUS_IGNORE);
}

// Gives the length of the step. The paddle is the western wall, and follows the time t.
static inline double advance(const Tile* tile, double t) {
    const double dt = 0.5, paddle = 0.01 * (double)(labs((long)t % 40 - 20) - 10);
    const Field h = tile->h, u = tile->u, v = tile->v;
    shift(tile, at(h, 0, 0), tile->west, at(h, h.ni, 0), tile->east, h.nj, MPI_DOUBLE);
    shift(tile, at(h, h.ni - 1, 0), tile->east, at(h, -1, 0), tile->west, h.nj, MPI_DOUBLE);
    shift(tile, at(h, 0, 0), tile->south, at(h, 0, h.nj), tile->north, 1, tile->column);
    shift(tile, at(h, 0, h.nj - 1), tile->north, at(h, 0, -1), tile->south, 1, tile->column);
    for (int i = 0; i < u.ni; ++i) {
        for (int j = 0; j < u.nj && tile->i0 + i < tile->nx; ++j) {
            const double slope = *at(h, i, j) - *at(h, i - 1, j);
            *at(u, i, j) = tile->i0 + i == 0 ? paddle : *at(u, i, j) - dt * slope;
        }
    }
    for (int i = 0; i < v.ni; ++i) {
        for (int j = tile->j0 == 0; j < v.nj && tile->j0 + j < tile->ny; ++j) {
            *at(v, i, j) -= dt * (*at(h, i, j) - *at(h, i, j - 1));
        }
    }
    for (int i = 0; i < h.ni; ++i) {
        for (int j = 0; j < h.nj; ++j) {
            *at(h, i, j) -= dt * (*at(u, i + 1, j) - *at(u, i, j) + *at(v, i, j + 1) - *at(v, i, j));
        }
    }
    return dt;
}

// Null except on rank 0.
static inline FILE* open_log(const Tile* tile, const char* mode) {
    FILE* log = tile->rank == 0 ? fopen("waves.log", mode) : NULL;
    if (tile->rank == 0 && log == NULL) fail("cannot write waves.log");
    if (log) setvbuf(log, NULL, _IOLBF, 0);
    return log;
}

// Collective. The checksum has every bit of h, and is the same for any tiles.
static inline void report(const Tile* tile, FILE* file, long step) {
    uint64_t mine = 0, checksum = 0, bits = 0;
    for (int i = 0; i < tile->h.ni; ++i) {
        for (int j = 0; j < tile->h.nj; ++j) {
            memcpy(&bits, at(tile->h, i, j), sizeof bits);
            mine += bits * (2 * ((uint64_t)(tile->i0 + i) * tile->ny + tile->j0 + j) + 1);
        }
    }
    MPI_Reduce(&mine, &checksum, 1, MPI_UINT64_T, MPI_SUM, 0, tile->comm);
    if (tile->rank == 0) fprintf(file, "step %ld checksum %016" PRIx64 "\n", step, checksum);
}
