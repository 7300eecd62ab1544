"""The heat example without resizes, against the plain MPI program under the MPI's own launcher."""

import time
from collections.abc import Iterator
from functools import partial

from measure import Bench, Figure, Sample

GRID = 256  # Small, so that steps are short and any cost per step shows.
STEPS = 20_000


def sample(bench: Bench, *command: object) -> Sample:
    def elapsed_ms(steps: int) -> float:
        start = time.monotonic()
        bench.ductile.execute(*command, GRID, steps)
        return (time.monotonic() - start) * 1e3

    whole = elapsed_ms(STEPS)
    return {"whole_ms": whole, "step_us": (whole - elapsed_ms(0)) / STEPS * 1e3}


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        variants = {
            "ductile": partial(sample, bench, bench.ductile.command, "run", "-n", 2, mpi.example("heat")),
            "plain": partial(sample, bench, *mpi.mpiexec, "--bind-to", "core", "-n", 2, mpi.example("plain_heat")),
        }
        ours, plain = bench.interleave(variants, rounds=9).values()
        what = f"Heat on 2 ranks against plain MPI, {name}"
        yield Figure(f"{what}: whole command", "ms", ours["whole_ms"], plain["whole_ms"], at_most=1.01)
        yield Figure(f"{what}: one step", "us", ours["step_us"], plain["step_us"], at_most=1.01)
