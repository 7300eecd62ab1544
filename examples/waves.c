// Waves in a basin: plain_waves.c, ported with save and load. Usage: waves INPUT

#include <ductile/ductile.h>

#include "basin.h"

static Tile tile;
static long step;
static double t;

static int carry(const char* name, Field field) {
    const ductile_box box = {.dims = 2,
                             .first = {tile.i0, tile.j0},
                             .count = {field.ni, field.nj},
                             .stored_first = {tile.i0 - 1, tile.j0 - 1},
                             .stored_count = {field.ni + 2, field.nj + 2}};
    return ductile_carry_box(name, field.values, sizeof(double), &box);
}

static int carry_all(void* unused) {
    (void)unused;
    return carry("h", tile.h) || carry("u", tile.u) || carry("v", tile.v);
}

static void simulate(const char* path) {
    const Input input = read_input(path);
    tile = make_tile(input);
    raise_hump(&tile);
    ductile_save_and_load(carry_all, NULL);
    FILE* log = open_log(&tile, ductile_is_fresh() ? "w" : "a");
    while (step < input.steps && !ductile_should_resize()) {
        t += advance(&tile, t);
        if (++step % 100 == 0) report(&tile, log, step);
    }
    if (step == input.steps) report(&tile, stdout, step);
    if (log) fclose(log);
    free_tile(&tile);
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_replicated("t", &t, sizeof t);
    while (ductile_next_epoch()) simulate(argc == 2 ? argv[1] : NULL);
    ductile_finalize();
}
