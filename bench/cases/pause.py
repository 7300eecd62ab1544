"""The pause of a grow from 1 to 2 ranks, against spawn and merge, and against a bare finalize and init."""

import re
from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported


def grow(bench: Bench, mpi: Mpi, size: int = 8) -> Sample:
    return reported(bench.ductile.run("run", "-n", 1, mpi.bench_program("grow_pause"), size))


def spawn_and_merge(bench: Bench, mpi: Mpi) -> Sample:
    return reported(bench.ductile.execute(*mpi.mpiexec, "-n", 1, mpi.bench_program("plain_spawn_merge")))


def settings_after_a_grow(bench: Bench, mpi: Mpi) -> dict[str, str]:
    output = bench.ductile.run("run", "-n", 1, mpi.bench_program("grow_pause"), 8).stdout
    return dict(re.findall(r"^setting (\S+) (.*)$", output, re.MULTILINE))


def finalize_and_init(bench: Bench, mpi: Mpi, settings: dict[str, str]) -> Sample:
    """The end of a world of 1 and the start of a world of 2, under Ductile's launcher and without its library."""
    program = mpi.bench_program("plain_init_finalize")
    old, new = (reported(bench.ductile.run("run", "-n", size, program, env=settings)) for size in (1, 2))
    return {"pause_ms": old["finalize_ms"] + new["init_ms"]}


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        settings = settings_after_a_grow(bench, mpi)
        variants = {"grow": partial(grow, bench, mpi), "bare": partial(finalize_and_init, bench, mpi, settings)}
        if name == "openmpi":  # Debian's MPICH cannot spawn.
            variants["spawn"] = partial(spawn_and_merge, bench, mpi)
        pause = {variant: result["pause_ms"] for variant, result in bench.interleave(variants, rounds=21).items()}
        what = f"Pause for 1 to 2 ranks, {name}, against"
        if "spawn" in pause:
            yield Figure(f"{what} `MPI_Comm_spawn` + merge", "ms", pause["grow"], pause["spawn"], at_most=0.5)
        yield Figure(
            f"{what} `MPI_Finalize` + `MPI_Init`, same settings", "ms", pause["grow"], pause["bare"], at_most=1.2
        )
