"""The pause of a grow from 1 to 2 ranks, against stopping into a file and starting again under mpiexec."""

from collections.abc import Iterator
from functools import partial

from cases.pause import grow
from harness import Mpi
from measure import Bench, Figure, Sample, reported


def stop_and_restart(bench: Bench, mpi: Mpi, size: int, method: str = "posix", name: str = "plain_restart") -> Sample:
    file = bench.ductile.cwd / "checkpoint"
    program = mpi.bench_program(name)
    saved = reported(bench.ductile.execute(*mpi.mpiexec, "-n", 1, program, "save", file, size, method))
    loaded = reported(bench.ductile.execute(*mpi.mpiexec, "-n", 2, program, "load", file, size, method))
    file.unlink()
    return {"pause_ms": loaded["running_ms"] - saved["stopped_ms"]}


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        for mib in (1, 256):
            size = mib << 20
            variants = {"grow": partial(grow, bench, mpi, size), "restart": partial(stop_and_restart, bench, mpi, size)}
            ours, theirs = bench.interleave(variants, rounds=5).values()
            what = f"Pause for 1 to 2 ranks with {mib} MiB, {name}, against stop and restart through a file"
            yield Figure(what, "ms", ours["pause_ms"], theirs["pause_ms"])
