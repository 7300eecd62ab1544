"""2-D heat diffusion. Its arguments are the size of the plate and the number of steps."""

import ductile
import plate
from mpi4py import MPI


def solve(comm: MPI.Intracomm, u: plate.Rows, step: int) -> int:
    with plate.Plate(comm, problem, u) as solver:
        if step == 0:
            solver.initialise()
        while not solver.is_done(step) and not job.should_resize():
            solver.advance()
            step += 1
            done.value = step
    return step


problem = plate.parse_problem()
job = ductile.Job()
u = job.track_block("u", problem.size, (problem.size,))
done = job.track_replicated("step", 0)
for epoch in job:
    solve(epoch.comm, u.array, done.value)
if not job.has_left:
    plate.report(u.array, done.value)
