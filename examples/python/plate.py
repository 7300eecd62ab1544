"""The solver of plate.hpp, with mpi4py and NumPy. Nothing here knows of Ductile."""

import os
import sys
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

Rows = NDArray[np.float64]


@dataclass(frozen=True)
class Problem:
    size: int  # Rows, and columns.
    steps: int


def parse_problem() -> Problem:
    words = sys.argv[1:]
    if len(words) != 2 or not all(word.isdecimal() for word in words) or not 3 <= int(words[0]) <= 100000:
        print(
            f"usage: {sys.argv[0]} SIZE STEPS\nSIZE is 3 to 100000. A file called STOP ends the run.", file=sys.stderr
        )
        sys.exit(2)
    return Problem(int(words[0]), int(words[1]))


def allocate_even_share(size: int) -> Rows:
    return np.zeros((len(range(MPI.COMM_WORLD.rank, size, MPI.COMM_WORLD.size)), size))


class Plate:
    """This rank's rows of the plate, and its neighbours. It holds an MPI handle for the length of a `with`."""

    def __init__(self, comm: MPI.Intracomm, problem: Problem, u: Rows) -> None:
        self.comm, self.problem, self.u = comm, problem, u
        self.first = comm.scan(len(u)) - len(u)
        self.padded = np.zeros((len(u) + 2, problem.size))  # The rows, between one row of each neighbour.
        # With more ranks than rows, some have none and are nobody's neighbour.
        self.owners = comm.Split(len(u) > 0)
        self.up = self.owners.rank - 1 if self.first > 0 else MPI.PROC_NULL
        self.down = self.owners.rank + 1 if self.first + len(u) < problem.size else MPI.PROC_NULL

    def __enter__(self) -> "Plate":
        return self

    def __exit__(self, *exception: object) -> None:
        self.owners.Free()

    def initialise(self) -> None:
        row, column = np.indices(self.u.shape)
        row += self.first
        self.u[:] = np.where(row == 0, 100, 20 + (row * 7 + column * 3) % 11)

    def is_done(self, step: int) -> bool:
        if step >= self.problem.steps:
            return True
        return step % 50 == 0 and bool(self.comm.bcast(os.path.exists("STOP")))

    def advance(self) -> None:
        if len(self.u) == 0:
            return
        old = self.padded
        old[1:-1] = self.u
        self.owners.Sendrecv(old[1], self.up, recvbuf=old[-1], source=self.down)
        self.owners.Sendrecv(old[-2], self.down, recvbuf=old[0], source=self.up)
        mean = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])
        inner = slice(1 if self.up == MPI.PROC_NULL else 0, -1 if self.down == MPI.PROC_NULL else None)
        self.u[inner, 1:-1] = mean[inner]


def report(u: Rows, step: int) -> None:
    """The checksum covers every bit and its place. It adds integers, so the number of ranks cannot change it."""
    comm = MPI.COMM_WORLD
    end = comm.scan(u.size)
    places = np.arange(end - u.size, end, dtype=np.uint64)
    checksum = comm.allreduce(int(np.sum(u.ravel().view(np.uint64) * (2 * places + 1)))) % 2**64
    if comm.rank == 0:
        print(f"steps {step} checksum {checksum:016x}")
