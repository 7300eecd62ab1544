"""2-D heat diffusion. Its arguments are the size of the plate and the number of steps."""

import plate
from mpi4py import MPI


def solve(comm: MPI.Intracomm, u: plate.Rows, step: int) -> int:
    with plate.Plate(comm, problem, u) as solver:
        if step == 0:
            solver.initialise()
        while not solver.is_done(step):
            solver.advance()
            step += 1
    return step


problem = plate.parse_problem()
u = plate.allocate_even_share(problem.size)
step = solve(MPI.COMM_WORLD, u, 0)
plate.report(u, step)
