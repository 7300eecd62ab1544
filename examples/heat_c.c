// 2-D heat diffusion. Its argument is a file with the size of the plate and the number of steps, which rank 0 reads.

#include <ductile/ductile.h>

#include "plate.h"

static Problem problem;
static ductile_block u;
static long step;

static void solve(const char* path) {
    problem = read_problem(path);
    ductile_track_block("u", &u, problem.size, problem.size * sizeof(double));
    Plate plate = open_plate(problem, u.count);
    if (ductile_is_fresh()) initialise(&plate, u.data);
    for (; !is_done(&plate, step) && !ductile_should_resize(); ++step) advance(&plate, u.data);
    close_plate(&plate);
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    while (ductile_next_epoch()) solve(argc == 2 ? argv[1] : NULL);
    if (!ductile_has_left()) report(problem, u.data, u.count, step);
    ductile_finalize();
    free(u.data);
}
