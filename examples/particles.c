// particles COUNT STEPS: particles on a ring of cells, which turn round where it is crowded. A file called STOP ends it
// early. The result is the same at any size.
//
// All particles of a cell must be on one rank. One callback says which, and serves both for resizes and for passing
// particles on after each step.

#include <ductile/ductile.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { cells = 256, cell_width = 64, ring = cells * cell_width };

typedef struct {
    uint64_t id;
    int position, velocity;
} Particle;

static int owner(void* context, const void* particle, int size) {
    (void)context;
    return ((const Particle*)particle)->position / cell_width * size / cells;
}

static void create(ductile_list* particles, long count) {
    Particle* all = malloc((size_t)count * sizeof *all);
    if (!all) ductile_abort("no memory for the particles");
    for (long i = 0; i < count; ++i) all[i] = (Particle){(uint64_t)i, (int)(i * 7919 % ring), (int)(i % 41) - 20};
    *particles = (ductile_list){all, count};
}

static void advance(ductile_list* particles, long count) {
    Particle* own = particles->data;
    long crowd[cells] = {0};
    for (int64_t i = 0; i < particles->count; ++i) ++crowd[own[i].position / cell_width];
    for (int64_t i = 0; i < particles->count; ++i) {
        if (crowd[own[i].position / cell_width] > count / cells + 2) own[i].velocity = -own[i].velocity;
        own[i].position = (own[i].position + own[i].velocity + ring) % ring;
    }
    ductile_rebalance();
}

static int is_done(long step, long steps) {
    int done = step >= steps || access("STOP", F_OK) == 0;
    MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return done;
}

static void report(const ductile_list* particles, long step, int rank) {
    const Particle* own = particles->data;
    uint64_t sum = 0;
    for (int64_t i = 0; i < particles->count; ++i) sum += (2 * own[i].id + 1) * (uint64_t)(own[i].position + 1);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("steps %ld checksum %016" PRIx64 "\n", step, sum);
}

int main(int argc, char** argv) {
    const long count = argc == 3 ? atol(argv[1]) : 0;
    const long steps = argc == 3 ? atol(argv[2]) : 0;
    if (count < 1 || count > INT32_MAX || steps < 0) {
        fputs("usage: particles COUNT STEPS\n", stderr);
        return 2;
    }
    ductile_list particles = {0};
    long step = 0;
    int rank = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_items("particles", &particles, sizeof(Particle), owner, NULL);
    ductile_track_replicated("step", &step, sizeof step);

    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (ductile_is_fresh()) {
            if (rank == 0) create(&particles, count);
            ductile_rebalance();
        }
        for (; !is_done(step, steps) && !ductile_should_resize(); ++step) advance(&particles, count);
    }
    if (!ductile_has_left()) report(&particles, step, rank);
    free(particles.data);
    return ductile_finalize();
}
