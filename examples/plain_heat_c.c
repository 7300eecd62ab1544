// 2-D heat diffusion. Its argument is a file with the size of the plate and the number of steps, which rank 0 reads.

#include <mpi.h>

#include "plate.h"

static Problem problem;
static Rows u;
static long step;

static void solve(const char* path) {
    problem = read_problem(path);
    u = allocate_even_share(problem.size);
    Plate plate = open_plate(problem, u.count);
    initialise(&plate, u.data);
    for (; !is_done(&plate, step); ++step) advance(&plate, u.data);
    close_plate(&plate);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    solve(argc == 2 ? argv[1] : NULL);
    report(problem, u.data, u.count, step);
    MPI_Finalize();
    free(u.data);
}
