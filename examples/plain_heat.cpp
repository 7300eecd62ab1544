// 2-D heat diffusion. Its arguments are the size of the plate and the number of steps.

#include <mpi.h>

#include "plate.hpp"

int main(int argc, char** argv) {
    const Problem problem = parse_problem(argc, argv);
    MPI_Init(&argc, &argv);
    std::vector<double> u(even_share(problem.size) * problem.size);
    long step = 0;

    {
        Plate plate(problem, u);
        plate.initialise(u);
        for (; !plate.is_done(step); ++step) plate.advance(u);
    }
    report(u, step);
    MPI_Finalize();
}
