// Waves in a basin, as a plain MPI program. waves.c is its port. Usage: plain_waves INPUT

#include <mpi.h>

#include "basin.h"

static Tile tile;
static long step;
static double t;

static void simulate(const char* path) {
    const Input input = read_input(path);
    tile = make_tile(input);
    raise_hump(&tile);
    FILE* log = open_log(&tile, "w");
    while (step < input.steps) {
        t += advance(&tile, t);
        if (++step % 100 == 0) report(&tile, log, step);
    }
    report(&tile, stdout, step);
    if (log) fclose(log);
    free_tile(&tile);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    simulate(argc == 2 ? argv[1] : NULL);
    MPI_Finalize();
}
